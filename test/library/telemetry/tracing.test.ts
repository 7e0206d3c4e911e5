import { tracing } from "cloudflare:workers";
import { agent, service, ToolError, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { afterEach, expect, test, vi } from "vitest";
import { apiKeys, keyOf, mcp } from "../auth/fixtures.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT = "00f067aa0ba902b7";
const headers = { traceparent: `00-${TRACE}-${PARENT}-01` };
const PATIENT = { timeout: 30_000 };
const SECRET = "the-secret-of-the-payment-api";

const traceOf = (traceparent) => traceparent.split("-")[1];
const spanOf = (traceparent) => traceparent.split("-")[2];

async function start(turns = []) {
  const contexts = [];
  const define = (effect, run, more) =>
    tool({
      description: "A test tool.",
      effect,
      ...more,
      run(_input, ctx) {
        contexts.push(ctx);
        return run(ctx);
      },
    });
  const bank = service("bank", {
    description: "A bank.",
    tools: {
      look: define("read", () => "PRIVATE output"),
      pay: define("write", () => "PRIVATE output", { approval: true }),
      refuse: define("write", () => Promise.reject(new ToolError("PRIVATE reason"))),
      crash: define("write", ({ env }) => Promise.reject(new Error(`Bad key ${env.BANK}`))),
    },
  });
  const model = scriptedModel(turns);
  const worker = await testWorker({
    services: [bank],
    agents: [agent("teller", { instructions: "PRIVATE rules", model: "a/b", tools: [bank] })],
    model,
    limits: { recoveryMs: 50 },
    env: { BANK: SECRET, API_KEYS: apiKeys({ ann: ["*"] }) },
  });
  const request = { agent: "teller", input: "PRIVATE question", runId: "r" };
  const run = (more) => worker.api("sessions/s/runs", { ...request, ...more }, { headers });
  const read = async (suffix = "") => (await worker.api(`sessions/s/runs/r${suffix}`)).body;
  return { worker, model, contexts, run, read };
}

function captureLogs() {
  const lines = [];
  for (const level of ["log", "info", "warn", "error"]) {
    vi.spyOn(console, level).mockImplementation((...parts) => lines.push(parts.join(" ")));
  }
  const events = (name) =>
    lines.map((line) => JSON.parse(line)).filter(({ event }) => event === name);
  return { lines, events };
}

afterEach(() => vi.restoreAllMocks());

test("a call continues the trace over HTTP, JSON-RPC and MCP, and the answer says so", async () => {
  const { worker, contexts } = await start();
  const answers = [
    await worker.api("tools/bank.look", {}, { headers }),
    await worker.api("tools/bank.refuse", {}, { headers }),
    await worker.api("execute", { jsonrpc: "2.0", id: 1, method: "bank.look" }, { headers }),
    await mcp(worker, worker.key, "tools/call", { name: "bank_look", _meta: headers }),
    await worker.api("me", undefined, { headers, key: "wrong" }),
  ];
  const returned = answers.map((answer) => answer.headers.get("traceparent"));
  expect(returned.map(traceOf)).toEqual(Array(5).fill(TRACE));
  expect(returned.map(spanOf)).not.toContain(PARENT);
  expect(answers[0].body.traceId).toBe(TRACE);
  expect(contexts.map(({ traceId }) => traceId)).toEqual(Array(4).fill(TRACE));
});

test.each([
  "nonsense",
  `00-${"0".repeat(32)}-${PARENT}-01`,
  `00-${TRACE}-${"0".repeat(16)}-01`,
  `ff-${TRACE}-${PARENT}-01`,
])("the traceparent %s starts a new trace", async (traceparent) => {
  const { worker } = await start();
  const { body } = await worker.api("tools/bank.look", {}, { headers: { traceparent } });
  expect(body.traceId).toMatch(/^[\da-f]{32}$/);
  expect(traceparent).not.toContain(body.traceId);
});

test("one trace covers a run across a wait and a crash, and its spans are those that were sent", async () => {
  const usage = { inputTokens: 7, outputTokens: 3 };
  let asked = 0;
  const { worker, model, contexts, run, read } = await start([
    [["bank.look"], ["bank.pay"], ["bank.refuse"]],
    () => (++asked === 1 ? new Promise(() => {}) : { text: "Paid.", usage }),
  ]);
  const { waitingOn, traceId } = (await run()).body;
  expect(traceId).toBe(TRACE);
  const open = (await read("/trace")).spans.filter(({ status }) => status === "open");
  expect(open.map(({ name }) => name)).toEqual(["invoke_agent teller", "execute_tool bank.pay"]);

  await worker.redeploy();
  const approvers = { traceparent: `00-${"1".repeat(32)}-${PARENT}-01` };
  await worker.api(`calls/${waitingOn[0]}/approve`, {}, { headers: approvers });
  await expect.poll(() => asked, PATIENT).toBe(1);
  await worker.redeploy();
  await expect.poll(() => read(), PATIENT).toMatchObject({ status: "completed", traceId: TRACE });

  const sent = [...model.requests, ...contexts].map(({ traceparent }) => traceparent);
  expect(sent.map(traceOf)).toEqual(Array(6).fill(TRACE));
  const trace = await read("/trace");
  const [root, ...children] = trace.spans;
  expect(new Set(children.map(({ spanId }) => spanId))).toEqual(new Set(sent.map(spanOf)));
  expect(children.map(({ parentSpanId }) => parentSpanId)).toEqual(Array(5).fill(root.spanId));
  expect(root).toMatchObject({ parentSpanId: PARENT, status: "ok" });
  expect(root.attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": "teller",
    "gen_ai.conversation.id": "s",
  });
  expect(children.findLast(({ kind }) => kind === "model").attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "model",
    "gen_ai.usage.input_tokens": 7,
  });
  expect(children.find(({ status }) => status === "error").attributes).toMatchObject({
    "gen_ai.tool.name": "bank.refuse",
    "error.type": "tool_error",
  });
  expect(JSON.stringify(trace)).not.toContain("PRIVATE");
});

test("each call and run logs a line with its IDs, and nothing that was said", async () => {
  const input = { text: "PRIVATE input" };
  const { worker, run } = await start([
    [
      ["bank.look", input],
      ["bank.refuse", input],
    ],
    "PRIVATE answer",
  ]);
  const { lines, events } = captureLogs();
  const direct = await worker.api("tools/bank.look", input, { headers, key: keyOf("ann") });
  await run({ context: input, meta: input });

  const inRun = { sessionId: "s", runId: "r", traceId: TRACE, caller: "admin" };
  expect(events("call").sort((a, b) => a.tool.localeCompare(b.tool))).toMatchObject([
    { callId: direct.body.callId, tool: "bank.look", status: "ok", traceId: TRACE, caller: "ann" },
    { ...inRun, tool: "bank.look", status: "ok" },
    { ...inRun, tool: "bank.refuse", status: "error", code: "tool_error" },
  ]);
  expect(events("run")).toMatchObject([{ ...inRun, agent: "teller", status: "completed" }]);
  expect(lines.join()).not.toMatch(new RegExp(`PRIVATE|${worker.key}|${keyOf("ann")}`));
});

test("a name that a model makes up stays out of the log and the spans", async () => {
  const { run, read } = await start([[["PRIVATE words"]], "Done."]);
  const { lines, events } = captureLogs();
  await run();
  expect(events("call")).toMatchObject([{ code: "unknown_tool" }]);
  expect(lines.join() + JSON.stringify(await read("/trace"))).not.toContain("PRIVATE");
});

test("an exception is logged under its call without the secret, and so is the settlement", async () => {
  const { worker } = await start();
  const { lines, events } = captureLogs();
  const { callId } = (await worker.api("tools/bank.crash", {}, { headers })).body;
  expect(events("exception")).toMatchObject([
    { callId, traceId: TRACE, error: expect.stringContaining("Bad key [BANK]") },
  ]);
  await worker.api(`calls/${callId}/resolve`, { status: "ok" });
  expect(events("call").map(({ status }) => status)).toEqual(["unknown", "ok"]);
  expect(lines.join()).not.toContain(SECRET);
});

test("Workers tracing is given the spans that the log has", async () => {
  const { run, read } = await start([[["bank.look"]], "Done."]);
  const entered = [];
  // Locally nothing is sampled, so the platform's spans are stood in for.
  vi.spyOn(tracing, "enterSpan").mockImplementation((name, work) => {
    const attributes = {};
    entered.push({ name, attributes });
    return work({ isTraced: true, setAttributes: (more) => Object.assign(attributes, more) });
  });
  await run();
  const { spans } = await read("/trace");
  expect(spans).toHaveLength(4);
  for (const { name, spanId, attributes } of spans) {
    const span = entered.find((span) => span.attributes["toolpost.span.id"] === spanId);
    expect(span).toMatchObject({ name, attributes: { "toolpost.trace.id": TRACE } });
    expect(span.attributes["gen_ai.operation.name"]).toBe(attributes["gen_ai.operation.name"]);
  }
  expect(JSON.stringify(entered)).not.toContain("PRIVATE");
});
