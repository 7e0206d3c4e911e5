import { testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { gateOfTest, withTools } from "../support.ts";

describe("a caller's disconnect", () => {
  const send = (worker, path, body, { signal }) =>
    worker.fetch(`/agents/api/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${worker.key}` },
      body: JSON.stringify(body),
      signal,
    });

  test("fires the signal of a read in flight, which is not tried again", async () => {
    const gate = gateOfTest();
    const run = vi.fn(() => gate.pass());
    const connection = new AbortController();
    const answer = send(
      await testWorker(withTools({ look: { run } })),
      "tools/s.look",
      {},
      connection,
    );
    await gate.reached();
    connection.abort();
    expect((await (await answer).json()).error.code).toBe("cancelled");
    expect(run.mock.calls.map(([, ctx]) => ctx.signal.aborted)).toEqual([true]);
  });

  test("shows at once in the signal of a read that begins after it", async () => {
    const connection = new AbortController();
    const input = z.object({}).refine(() => !connection.abort());
    const work = vi.fn();
    const run = (_, { signal }) => {
      signal.throwIfAborted();
      work();
    };
    const worker = await testWorker(withTools({ look: { input, run } }));
    const { error } = await (await send(worker, "tools/s.look", {}, connection)).json();
    expect(work).not.toHaveBeenCalled();
    expect(error.code).toBe("cancelled");
  });

  test("keeps the rest of a batch's reads from beginning, but not its changes", async () => {
    const gate = gateOfTest();
    const [look, pay] = [vi.fn(() => gate.pass()), vi.fn()];
    const tools = { look: { run: look }, pay: { effect: "write", run: pay } };
    const worker = await testWorker(withTools(tools, { limits: { concurrency: 1 } }));
    const methods = ["s.look", "s.look", "s.look", "s.pay"];
    const batch = methods.map((method, id) => ({ jsonrpc: "2.0", id, method, params: {} }));
    const connection = new AbortController();
    const answer = send(worker, "execute", batch, connection);
    await gate.reached();
    connection.abort();
    await answer;
    expect([look.mock.calls.length, pay.mock.calls.length]).toEqual([1, 1]);
  });
});

test("when a batch's caller goes, its remaining changes are all stored at once", async () => {
  const gate = gateOfTest();
  const worker = await testWorker(withTools({ pay: { effect: "write", run: gate.pass } }));
  const batch = Array.from({ length: 20 }, (_, id) => ({
    jsonrpc: "2.0",
    id,
    method: "s.pay",
    params: { id },
  }));
  const connection = new AbortController();
  const answer = worker.fetch("/agents/api/v1/execute", {
    method: "POST",
    headers: { authorization: `Bearer ${worker.key}` },
    body: JSON.stringify(batch),
    signal: connection.signal,
  });
  await gate.reached(6);
  expect(gate.waiting).toBe(6);
  connection.abort();
  await gate.reached(20);
  gate.open();
  await answer;
});
