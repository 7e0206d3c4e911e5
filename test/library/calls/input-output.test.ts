import { ToolError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { crash, startRun, withTools } from "../support.ts";

describe("a call's input", () => {
  test("a retry gets the input as it was sent, whatever the last attempt did to it", async () => {
    const saved = new Set();
    const run = async ({ ids }, { attempt }) => {
      while (ids.length > 0) {
        const id = ids.shift();
        if (id === "b" && attempt === 1) await crash();
        saved.add(id);
      }
    };
    const input = z.object({ ids: z.array(z.string()) });
    const { api } = await testWorker(withTools({ save: { effect: "idempotent", input, run } }));
    expect((await api("tools/s.save", { ids: ["a", "b", "c"] })).body.status).toBe("ok");
    expect([...saved]).toEqual(["a", "b", "c"]);
  });

  test("a handler that changes its input does not change what the model asked for", async () => {
    const model = scriptedModel([[["s.pay", { cents: 5 }]], "Done."]);
    const run = (input) => (input.cents *= 100);
    await startRun(await testWorker(withTools({ pay: { effect: "write", run } }, { model })));
    expect(model.requests[1].messages[1].toolCalls[0].input).toEqual({ cents: 5 });
  });
});

describe("a direct read's output, which is passed on as text", () => {
  const rpc = (method, params) => ({
    jsonrpc: "2.0",
    id: '"structuredContent":null',
    method,
    params,
  });

  test.each([
    [{ output: null, structuredContent: null, text: '$& "output":null \ud800 é' }],
    [[{ at: new Date(0), left: undefined }, null]],
    [JSON.parse('{"__proto__":{"a":1}}')],
  ])("%j is answered as it is from a log, by every route", async (value) => {
    const worker = await testWorker(withTools({ get: { run: () => value } }));
    const answers = async (headers) => {
      const { output } = (await worker.api("tools/s.get", {}, { headers })).body;
      const { result } = (await worker.api("execute", rpc("s.get", {}), { headers })).body;
      const response = await worker.fetch("/mcp", {
        method: "POST",
        headers: { authorization: `Bearer ${worker.key}`, ...headers },
        body: JSON.stringify(rpc("tools/call", { name: "s_get" })),
      });
      const { content, structuredContent } = (await response.json()).result;
      return JSON.stringify([output, result, content, structuredContent]);
    };
    const direct = await answers({});
    expect(direct).toContain(JSON.stringify(value));
    expect(direct).toBe(await answers({ "x-session-id": "s" }));
  });

  test("is refused if a number in it would lose digits", async () => {
    const run = () => ({ id: JSON.rawJSON("12345678901234567891") });
    const { api } = await testWorker(withTools({ get: { run } }));
    expect((await api("tools/s.get", {})).body.error.message).toContain("id: the number");
  });
});

test("a copy of ctx has its signal", async () => {
  const run = (_input, ctx) =>
    [{ ...ctx }, Object.create(ctx)].map(
      ({ signal }) => signal instanceof AbortSignal && signal === ctx.signal,
    );
  const { api } = await testWorker(withTools({ get: { run } }));
  expect((await api("tools/s.get", {})).body.output).toEqual([true, true]);
});

describe("a change's status", () => {
  test("an after hook that replaces outputs does not make a refused write ok", async () => {
    const pay = { effect: "write", run: () => Promise.reject(new ToolError("No funds.")) };
    const hooks = { afterToolCall: ({ output }) => ({ output: { ...output, card: undefined } }) };
    const { api } = await testWorker(withTools({ pay }, { hooks }));
    expect((await api("tools/s.pay", {})).body.status).toBe("error");
  });

  test("a completed change with a deeply nested output is ok", async () => {
    const run = () => JSON.parse(`${"[".repeat(3000)}${"]".repeat(3000)}`);
    const { api } = await testWorker(withTools({ pay: { effect: "write", run } }));
    const { status, body } = await api("tools/s.pay", {});
    expect([status, body.error]).toEqual([200, undefined]);
  });

  test("a completed change with inputs and an output near their limits is ok", async () => {
    const text = (mib) => "€".padEnd(mib * 1024 * 1024 - 100, "a");
    const pay = { effect: "write", approval: true, run: () => Array(2_000_000).fill(0.5) };
    const { api } = await testWorker(withTools({ pay }));
    const { callId } = (await api("tools/s.pay", { a: text(4) })).body;
    const { status, body } = await api(`calls/${callId}/approve`, { input: { b: text(4) } });
    expect([status, body.error]).toEqual([200, undefined]);
  });
});
