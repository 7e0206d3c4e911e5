import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { crash, gateOfTest, inboxOf, read, startRun, statusOf, withTools } from "../support.ts";

test("reconcile's `never` is not accepted while the attempt that timed out is still running", async () => {
  const gate = gateOfTest();
  const reconcile = vi.fn(() => ({ status: "never" }));
  const pay = {
    effect: "write",
    timeout: 20,
    run: () => gate.pass().then(() => "paid"),
    reconcile,
  };
  const worker = await testWorker(withTools({ pay }));
  const path = `calls/${(await worker.api("tools/s.pay", {})).body.callId}`;
  await expect.poll(() => reconcile.mock.calls.length).toBeGreaterThan(1);
  expect((await read(worker, path)).status).toBe("unknown");
  gate.open();
  await statusOf(worker, path).toBe("ok");
});

test("a reconcile that is deployed later is asked about calls that are already unknown", async () => {
  const options = (reconcile) =>
    withTools(
      { pay: { effect: "write", run: crash, reconcile } },
      { model: scriptedModel([[["s.pay"]], "Done."]) },
    );
  const worker = await testWorker(options());
  await startRun(worker);
  for (let n = 0; n < 30; n++) await worker.api("tools/s.pay", { n });
  await expect.poll(() => inboxOf(worker)).toHaveLength(31);

  const reconcile = vi.fn(() => ({ status: "done" }));
  await worker.redeploy(options(reconcile));
  await worker.api("sessions/another");
  await expect.poll(() => reconcile.mock.calls.length).toBe(31);
});

test.each([
  ["has changed", { pay: { effect: "write", input: z.object({ n: z.int() }), run: crash } }],
  ["is gone", {}],
])("a resolved output passes the after hooks, though its tool %s", async (_, tools) => {
  const hooks = { afterToolCall: () => ({ output: "[hidden]" }) };
  const worker = await testWorker(withTools({ pay: { effect: "write", run: crash } }, { hooks }));
  const { callId } = (await worker.api("tools/s.pay", {})).body;
  await worker.redeploy(withTools(tools, { hooks }));
  await worker.api(`calls/${callId}/resolve`, { status: "ok", output: "4111 1111" });
  expect((await read(worker, `calls/${callId}`)).output).toBe("[hidden]");
});
