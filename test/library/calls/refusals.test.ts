// What is checked before a call runs, and what is kept of one that is refused.
import { testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { callerLogs, sessionLog } from "../../../src/objects/addresses.ts";
import { dumpTables, inLog, read, withTools } from "../support.ts";

const CARD = "4111111111111111";
const input = z.object({ note: z.string().max(20) });

async function everythingStored() {
  const logs = [sessionLog("admin", "s"), ...callerLogs("admin")];
  return await Promise.all(logs.map((log) => inLog(log, dumpTables)));
}

describe.each([{}, { "x-session-id": "s" }, { "idempotency-key": "k" }])(
  "with the headers %j",
  (headers) => {
    test("an invalid call stores nothing", async () => {
      const tools = {
        pay: { effect: "write", input, run: () => 1 },
        look: { input, run: () => 1 },
      };
      const { api } = await testWorker(withTools(tools));
      const params = { note: CARD.repeat(2) };
      expect((await api("tools/s.look", params, { headers })).body.error.code).toBe(
        "invalid_input",
      );
      const batch = Array.from({ length: 20 }, (_, id) => ({
        jsonrpc: "2.0",
        id,
        method: "s.pay",
        params,
      }));
      const { body } = await api("execute", batch, { headers });
      expect(body.map(({ error }) => error.code)).toEqual(Array(20).fill(-32602));
      expect(await everythingStored()).toEqual(Array(17).fill({}));
    });

    test("the input of a call that a hook blocks is not kept", async () => {
      const hooks = { beforeToolCall: () => ({ block: "No card numbers." }) };
      const worker = await testWorker(
        withTools({ pay: { effect: "write", run: () => 1 } }, { hooks }),
      );
      const { body } = await worker.api("tools/s.pay", { note: CARD.repeat(80_000) }, { headers });
      await worker.redeploy();
      expect(await read(worker, `calls/${body.callId}`)).toMatchObject({
        input: null,
        error: { code: "blocked" },
      });
      expect(JSON.stringify(await everythingStored()).includes(CARD)).toBe(false);
    });
  },
);

test("a key still gives its call after a deploy has made the input invalid", async () => {
  const options = (schema) =>
    withTools({ pay: { effect: "write", input: schema, run: () => "paid" } });
  const worker = await testWorker(options(input));
  const pay = async () =>
    (await worker.api("tools/s.pay", { note: "x" }, { headers: { "idempotency-key": "k" } })).body;
  const first = await pay();
  await worker.redeploy(options(z.object({ note: z.int() })));
  expect(await pay()).toEqual(first);
});

test("the before hooks run again when an approved call starts", async () => {
  const run = vi.fn();
  const worker = await testWorker(withTools({ pay: { effect: "write", approval: true, run } }));
  const { callId } = (await worker.api("tools/s.pay", { cents: 1 })).body;
  await worker.redeploy({ hooks: { beforeToolCall: () => ({ block: "Payments are frozen." }) } });
  expect((await worker.api(`calls/${callId}/approve`, {})).body).toMatchObject({
    input: { cents: 1 },
    error: { code: "blocked", message: "Payments are frozen." },
  });
  expect(run).not.toHaveBeenCalled();
});

test("a read that needs approval has one callId, in its hooks, its rule and its handler", async () => {
  const seen = new Set();
  const note = (_, { callId }) => void seen.add(callId);
  const look = { approval: (given, ctx) => !note(given, ctx), run: note };
  const worker = await testWorker(withTools({ look }, { hooks: { beforeToolCall: note } }));
  const { callId } = (await worker.api("tools/s.look", {})).body;
  await expect.poll(async () => (await read(worker, "calls")).calls).toMatchObject([{ callId }]);
  expect((await worker.api(`calls/${callId}/approve`, {})).body.status).toBe("ok");
  expect([...seen]).toEqual([callId]);
});

test("a hook that returns { blocked } stops the call too", async () => {
  const run = vi.fn();
  const hooks = { beforeToolCall: () => ({ blocked: "No." }) };
  const { api } = await testWorker(withTools({ look: { run } }, { hooks }));
  expect([(await api("tools/s.look", {})).status, run.mock.calls]).toEqual([403, []]);
});
