import { agent, content, service, ToolError, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { inLogOf, latch, read, statusOf, withTools } from "../support.ts";

const boom = () => {
  throw new Error("private detail");
};

test("hooks run from the worker inward and back, and see the run's context", async () => {
  const order = [];
  const hooksOf = (level) => ({
    beforeToolCall: (_, { context }) => void order.push(`${level} before ${context.tier}`),
    afterToolCall: (call) => ({ output: `${call.output} ${level}` }),
  });
  const s = service("s", {
    hooks: hooksOf("service"),
    tools: { t: tool({ description: "t", effect: "read", run: () => "raw" }) },
  });
  const a = agent("a", {
    instructions: "",
    model: "x",
    tools: [s.tools.t],
    hooks: hooksOf("agent"),
  });
  const model = scriptedModel([[["s.t"]], ({ messages }) => messages.at(-1).content]);
  const { api } = await testWorker({ services: [s], agents: [a], hooks: hooksOf("worker"), model });

  expect(
    (await api("runs", { agent: "a", input: "Go.", context: { tier: "gold" } })).body.text,
  ).toBe("raw service agent worker");
  expect(order).toEqual(["worker before gold", "agent before gold", "service before gold"]);
});

test.each([
  [{ hooks: { beforeToolCall: () => ({ block: "Not today." }) } }, {}, "Not today."],
  [
    { hooks: { beforeToolCall: () => Promise.reject(new ToolError("Over quota.")) } },
    {},
    "Over quota.",
  ],
  [{ hooks: { beforeToolCall: boom } }, {}, "A check before the call failed"],
  [{}, { approval: boom }, "A check before the call failed"],
])(
  "a block or a throw stops the call on every interface, and the run goes on (%#)",
  async (options, fields, text) => {
    const run = vi.fn();
    const model = scriptedModel([[["s.t"]], ({ messages }) => messages.at(-1).content]);
    const worker = await testWorker(
      withTools({ t: { effect: "write", run, ...fields } }, { ...options, model }),
    );
    const mcp = await worker.fetch("/mcp", {
      method: "POST",
      headers: { authorization: `Bearer ${worker.key}` },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "s_t" },
      }),
    });
    const answers = [
      (await worker.api("tools/s.t", {})).body.error.message,
      (await worker.api("execute", { jsonrpc: "2.0", id: 1, method: "s.t" })).body.error.message,
      await mcp.text(),
      (await worker.api("runs", { agent: "a", input: "Go." })).body.text,
    ];
    for (const answer of answers) {
      expect(answer).toContain(text);
      expect(answer).not.toContain("private detail");
    }
    expect(run).not.toHaveBeenCalled();
  },
);

test("an after hook that throws withholds the output, and a change is still ok", async () => {
  const run = () => "card 4242";
  const { api } = await testWorker(
    withTools({ look: { run }, pay: { effect: "write", run } }, { hooks: { afterToolCall: boom } }),
  );
  const [look, pay] = [(await api("tools/s.look", {})).body, (await api("tools/s.pay", {})).body];
  expect(look).toMatchObject({ status: "error", error: { code: "output_withheld" } });
  expect(pay).toMatchObject({ status: "ok", outputError: { code: "output_withheld" } });
  expect(JSON.stringify([look, pay])).not.toContain("card 4242");
});

test("only the replaced result is stored, also when it comes late or from reconcile", async () => {
  const gate = latch();
  const worker = await testWorker(
    withTools(
      {
        prompt: { effect: "write", run: () => "card 4242" },
        late: { effect: "write", timeout: 20, run: () => gate.pass().then(() => "card 4242") },
        found: {
          effect: "write",
          run: boom,
          reconcile: () => ({ status: "done", output: "card 4242" }),
        },
      },
      { hooks: { afterToolCall: () => ({ output: "[hidden]" }) } },
    ),
  );
  for (const name of ["prompt", "found", "late"]) {
    const { callId } = (await worker.api(`tools/s.${name}`, {})).body;
    if (name === "late") gate.open();
    await statusOf(worker, `calls/${callId}`).toBe("ok");
    expect((await read(worker, `calls/${callId}`)).output).toBe("[hidden]");
    const stored = await inLogOf(callId, ({ sql }) =>
      JSON.stringify(sql.exec("SELECT json FROM events").toArray()),
    );
    expect(stored).toContain("[hidden]");
    expect(stored).not.toContain("card 4242");
  }
});

test("a read that needs approval passes the before hooks once as it is asked for, and once as it starts", async () => {
  const beforeToolCall = vi.fn();
  const { api } = await testWorker(
    withTools({ t: { approval: () => true, run: () => 1 } }, { hooks: { beforeToolCall } }),
  );
  const { body } = await api("tools/s.t", {});
  expect(beforeToolCall).toHaveBeenCalledOnce();
  expect((await api(`calls/${body.callId}/approve`, {})).body.output).toBe(1);
  expect(beforeToolCall).toHaveBeenCalledTimes(2);
});

const IMAGE = { type: "image", mimeType: "image/png", data: "AAAA" };
const scan = () => content([{ type: "text", text: "card 4242" }, IMAGE], { card: "4242" });
const hideCard = (output) => JSON.parse(JSON.stringify(output).replaceAll("4242", "x"));

test.each([
  ["itself", (output) => output, "4242"],
  ["an edited copy", hideCard, "x"],
])("content that after hooks give back as %s stays content", async (_, edit, card) => {
  const hooks = { afterToolCall: (call) => ({ output: edit(call.output) }) };
  const model = scriptedModel([[["s.scan"]], "Seen."]);
  const { api } = await testWorker(
    withTools({ scan: { run: scan } }, { hooks, agent: { hooks }, model }),
  );
  const blocks = [{ type: "text", text: `card ${card}` }, IMAGE];
  expect((await api("tools/s.scan", {})).body).toMatchObject({
    outputType: "content",
    output: { content: blocks, metadata: { card } },
  });
  await api("runs", { agent: "a", input: "Go." });
  expect(model.requests.at(-1).messages.at(-1).content).toEqual(blocks);
});

test("only content stays content, and only while it has blocks", async () => {
  const afterToolCall = ({ tool, output }) => ({
    output: tool === "s.scan" ? { content: ["hidden"] } : output,
  });
  const tools = { scan: { run: scan }, alike: { run: () => ({ content: [IMAGE] }) } };
  const { api } = await testWorker(withTools(tools, { hooks: { afterToolCall } }));
  for (const name of ["scan", "alike"]) {
    const { body } = await api(`tools/s.${name}`, {});
    expect([body.status, body.outputType]).toEqual(["ok", undefined]);
  }
});

test("giving back the output of a call that has none changes nothing", async () => {
  const refuse = () => Promise.reject(new ToolError("No."));
  const tools = {
    look: { run: refuse },
    pay: { effect: "write", run: refuse },
    odd: { effect: "write", output: z.string(), run: () => 1 },
  };
  const hooks = { afterToolCall: (call) => ({ output: call.output }) };
  const { api } = await testWorker(withTools(tools, { hooks }));
  expect((await api("tools/s.look", {})).body.error.message).toBe("No.");
  expect((await api("tools/s.pay", {})).body.error.message).toBe("No.");
  expect((await api("tools/s.odd", {})).body.outputError.code).toBe("invalid_output");
});
