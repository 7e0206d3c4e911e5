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
