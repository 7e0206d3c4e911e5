import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import {
  crash,
  dumpTables,
  gateOfTest,
  inLogOf,
  RUN,
  read,
  statusOf,
  withTools,
} from "../support.ts";

describe("the user's code outside a handler", () => {
  const identify = () => ({ id: "ann", grants: ["*"] });
  const asAnn = { key: "token" };

  test("a short outage of refresh does not use up an approved call, however often it is read", async () => {
    let down = true;
    const refresh = () => (down ? crash() : ["*"]);
    const worker = await testWorker(
      withTools(
        { pay: { effect: "write", approval: true, run: () => 1 } },
        { auth: { identify, refresh }, limits: { recoveryMs: 3000 } },
      ),
    );
    const path = `calls/${(await worker.api("tools/s.pay", {}, asAnn)).body.callId}`;
    void worker.api(`${path}/approve`, {});
    await statusOf(worker, path).not.toBe("pending");
    for (let look = 0; look < 10; look++) await read(worker, path);
    down = false;
    await statusOf(worker, path).not.toBe("running");
    expect(await read(worker, path)).toMatchObject({ status: "ok" });
  });

  test.each(["input", "output"])("an %s check that never answers is timed out", async (side) => {
    const gate = gateOfTest();
    const schema = z.object({}).refine(() => gate.pass().then(() => true));
    const pay = { effect: "write", timeout: 50, [side]: schema, run: () => ({}) };
    const worker = await testWorker(withTools({ pay }));
    const { body } = await worker.api("tools/s.pay", {}, { headers: { "x-session-id": "s" } });
    expect(body.status).toBe(side === "input" ? "error" : "ok");
  });

  test("a refresh that never answers leaves no alarm ringing after a cancel", async () => {
    const gate = gateOfTest();
    const refresh = () => gate.pass().then(() => ["*"]);
    const worker = await testWorker(
      withTools(
        { pay: { effect: "write", approval: true, run: () => 1 } },
        {
          model: scriptedModel([[["s.pay"]], "Done."]),
          auth: { identify, refresh },
          limits: { toolTimeoutMs: 50 },
        },
      ),
    );
    const request = { agent: "a", input: "Go.", runId: "r" };
    const [callId] = (await worker.api("sessions/s/runs", request, asAnn)).body.waitingOn;
    void worker.api(`calls/${callId}/approve`, {});
    await gate.reached();
    await worker.api(`${RUN}/cancel`, {}, asAnn);
    await expect.poll(async () => (await inLogOf(callId, dumpTables)).agenda).toEqual([]);
  });
});
