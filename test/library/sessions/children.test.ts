// Agents as tools.
import { agent, askUser, service } from "toolpost";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { ModelError } from "../../../src/models/provider.ts";
import { JobRows } from "../../../src/sessions/jobs/rows.ts";
import { SessionObject } from "../../../src/sessions/object.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { connect } from "../serve/mcp/support.ts";
import {
  bank,
  crash,
  expectPaired,
  gateOfTest,
  inboxOf,
  outside,
  QUICK,
  RUN,
  read,
  startRun,
  statusOf,
} from "../support.ts";

let world;
const tools = bank(() => world);

/** Its instructions are its name, by which `playing` knows who is asking. */
const named = (name, fields) => agent(name, { instructions: name, model: "test/model", ...fields });

/** A model that plays each agent's own turns. */
function playing(scripts) {
  const models = Object.entries(scripts).map(([name, turns]) => [name, scriptedModel(turns)]);
  const byName = Object.fromEntries(models);
  return scriptedModel((request) => byName[request.instructions.split("\n")[0]].generate(request));
}

const HAND_OVER = [
  [["agent.billing", { input: "Pay it." }]],
  ({ messages }) => messages.at(-1).content,
];

function triage(billingTurns, { billing: fields, a, ...options } = {}) {
  world = outside();
  const billing = named("billing", { tools: [tools, askUser], ...fields });
  return {
    agents: [named("a", { tools: [billing], ...a })],
    model: playing({ a: HAND_OVER, billing: billingTurns }),
    limits: QUICK,
    ...options,
  };
}

async function waiting(worker, status = "pending") {
  await expect.poll(() => inboxOf(worker, `?status=${status}`)).toHaveLength(1);
  return (await inboxOf(worker, `?status=${status}`))[0];
}

const childPath = ({ child }) => `sessions/${child.sessionId}/runs/${child.runId}`;
const used = (inputTokens) => ({ inputTokens, outputTokens: 0 });

test("a child runs as the same caller and trace, waits in the inbox, and adds its usage to its parent", async () => {
  const wire = { text: "", calls: [{ name: "bank_wire", input: { id: "w" } }], usage: used(30) };
  const env = { API_KEYS: apiKeys({ ann: ["run:a"] }) };
  const worker = await testWorker(triage([wire, { text: "Paid.", usage: used(12) }], { env }));
  const key = keyOf("ann");
  const { body: run } = await worker.api(
    "sessions/s/runs",
    { agent: "a", input: "Go.", runId: "r" },
    { key },
  );
  expect(run.status).toBe("waiting");
  const call = await read(worker, `calls/${run.waitingOn[0]}`);
  expect(call).toMatchObject({ tool: "agent.billing", status: "deferred" });
  expect(call.expiresAt).toBeUndefined();

  const held = await waiting(worker);
  expect(held).toMatchObject({
    tool: "bank.wire",
    owner: "ann",
    traceId: run.traceId,
    ...call.child,
  });
  await worker.client.approve(held.callId);
  await statusOf(worker, `${RUN}?owner=ann`).toBe("completed");
  expect(await read(worker, `${RUN}?owner=ann`)).toMatchObject({ text: "Paid.", usage: used(42) });
  expect((await worker.api(childPath(call), undefined, { key })).body.parentCallId).toBe(
    call.callId,
  );
  expect(await world.counts()).toEqual({ w: 1 });
});

test("an agent that is only a tool cannot be run by itself", async () => {
  const worker = await testWorker(triage(["Hi."]));
  expect((await worker.client.agents()).agents).toMatchObject([
    { name: "a", tools: ["agent.billing"] },
  ]);
  expect((await worker.api("runs", { agent: "billing", input: "Hi" })).status).toBe(404);
});

test("a service serves an agent, whose effect is that of all it can reach", async () => {
  const reader = named("reader", {
    tools: [tools.tools.look, askUser],
    output: z.object({ n: z.int() }),
  });
  const payer = named("payer", { tools: [named("inner", { tools: [tools] })] });
  const worker = await testWorker({
    services: [service("help", { tools: { reader, payer } })],
    model: playing({ reader: ['{"n":7}'] }),
  });
  expect((await worker.client.tools()).tools).toMatchObject({
    "help.reader": { effect: "read", parameters: { required: ["input"] } },
    "help.payer": { effect: "write" },
  });
  const { status, body } = await worker.api("tools/help.reader", { input: "Count." });
  expect([status, body.status]).toEqual([202, "deferred"]);
  await expect
    .poll(() => read(worker, `calls/${body.callId}`))
    .toMatchObject({ status: "ok", output: { n: 7 } });
});

test("a child that fails is an error only if it changed nothing", async () => {
  const fail = () => Promise.reject(new ModelError("fatal", "It broke."));
  let worker = await testWorker(triage([[["bank.look", { id: "l" }]], fail]));
  await startRun(worker);
  await expect
    .poll(async () => (await read(worker, RUN)).text)
    .toMatch(/^Error \(model_error\).*It broke/);

  worker = await testWorker(triage([[["bank.pay", { id: "p" }]], fail]));
  const [callId] = (await startRun(worker)).waitingOn;
  await statusOf(worker, RUN).toBe("completed");
  const call = await read(worker, `calls/${callId}`);
  expect(call.status).toBe("ok");
  expect(call.outputError.message).toMatch(/It broke.*must not be repeated: bank\.pay \(call_/);
  expect((await read(worker, "sessions/s/messages")).messages[2]).toMatchObject({
    content: expect.stringMatching(/^Error \(unfinished\)/),
    isError: true,
  });
  await expect
    .poll(() => read(worker, "history?tool=agent.billing"))
    .toMatchObject({ calls: [{ status: "ok", error: { code: "unfinished" } }] });
});

test("no interface takes an unfinished agent for a success", async () => {
  world = outside();
  const billing = named("billing", { tools: [tools] });
  const worker = await testWorker({
    services: [service("help", { tools: { billing } })],
    model: scriptedModel([
      [
        ["bank.pay", { id: "p" }],
        ["bank.wire", { id: "w" }],
      ],
    ]),
  });
  const [input, options] = [{ input: "Pay." }, { idempotencyKey: "k" }];
  const { callId } = await worker.client.tryCall("help.billing", input, options);
  await waiting(worker);
  await expect
    .poll(() => read(worker, "history?tool=bank.pay&status=ok"))
    .toMatchObject({ calls: [{}] });
  await worker.client.cancel(callId);
  await statusOf(worker, `calls/${callId}`).toBe("ok");

  await expect(worker.client.call("help.billing", input, options)).rejects.toMatchObject({
    code: "unfinished",
  });
  const _meta = { "toolpost/idempotencyKey": "k" };
  const { call } = await connect(worker, "2026-07-28");
  expect(await call("help_billing", input, { _meta })).toMatchObject({
    content: [{ text: expect.stringMatching(/^unfinished: .* was cancelled/) }],
    isError: true,
  });
});

test("a cancel reaches the child, and the call is unknown for as long as one of the child's is", async () => {
  const losing = bank(() => world, { pay: { run: crash } });
  const turn = [
    ["bank.wire", { id: "w" }],
    ["bank.pay", { id: "p" }],
  ];
  const worker = await testWorker(triage([turn], { billing: { tools: [losing] } }));
  const [callId] = (await startRun(worker)).waitingOn;
  const [held, lost] = [await waiting(worker), await waiting(worker, "unknown")];
  await worker.api(`${RUN}/cancel`, {});
  await statusOf(worker, childPath(await read(worker, `calls/${callId}`))).toBe("cancelled");
  expect((await read(worker, `calls/${held.callId}`)).error.code).toBe("cancelled");
  expect((await read(worker, `calls/${callId}`)).status).toBe("unknown");
  expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(409);

  await worker.client.resolve(lost.callId, { status: "error" });
  await expect
    .poll(() => read(worker, `calls/${callId}`))
    .toMatchObject({ error: { code: "cancelled" } });
});

test("deleting a session deletes its descendants", async () => {
  const inner = named("inner", {});
  const model = playing({
    a: HAND_OVER,
    billing: [[["agent.inner", { input: "You." }]], "Done."],
    inner: ["Hi."],
  });
  const worker = await testWorker(triage([], { billing: { tools: [inner] }, model }));
  await startRun(worker);
  await statusOf(worker, RUN).toBe("completed");
  await expect.poll(async () => (await read(worker, "sessions")).sessions).toHaveLength(3);
  const { sessions } = await read(worker, "sessions");
  expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(204);
  for (const { sessionId } of sessions)
    expect((await worker.api(`sessions/${sessionId}`)).status).toBe(404);
});

test.each([
  [1, 5, /nested only 5 deep/],
  [4, 50, /only 50 others/],
])(
  "a circle of agents that each call %i more stops at %i descendants",
  async (width, most, reason) => {
    const a = named("a", { tools: () => [a] });
    const calls = Array.from({ length: width }, (_, n) => ["agent.a", { input: `Part ${n}` }]);
    const model = scriptedModel([calls, "Done."]);
    const worker = await testWorker({ agents: [a], model, limits: QUICK });
    await startRun(worker);
    await statusOf(worker, RUN).toBe("completed");
    const { requests } = model;
    expect(requests.filter(({ messages }) => messages.length === 1)).toHaveLength(1 + most);
    expect(JSON.stringify(requests.map(({ messages }) => messages))).toMatch(reason);
  },
);

test("children share what is left of their parent's token budget", async () => {
  const look = { text: "", calls: [{ name: "bank_look", input: { id: "l" } }], usage: used(30) };
  const both = [1, 2].map((n) => ({ name: "agent_billing", input: { input: `Part ${n}` } }));
  const model = playing({
    a: [{ text: "", calls: both, usage: used(20) }, "Done."],
    billing: () => look,
  });
  const worker = await testWorker(triage([], { a: { tokenBudget: 100 }, model }));
  await startRun(worker);
  await statusOf(worker, RUN).toBe("failed");
  expect(await read(worker, RUN)).toMatchObject({
    error: { code: "token_budget" },
    usage: used(140),
  });
});

test("each of many children is asked to start once, however late the others end", async () => {
  const invoke = vi.spyOn(SessionObject.prototype, "invoke");
  onTestFinished(() => invoke.mockRestore());
  const calls = Array.from({ length: 8 }, (_, n) => ["agent.billing", { input: `Pay ${n}.` }]);
  const model = playing({
    a: [calls, "Done."],
    billing: [[["ask.user", { question: "Sure?" }]], "Yes."],
  });
  const worker = await testWorker({ ...triage([]), model });
  await startRun(worker);
  const questions = () => inboxOf(worker, "?status=input_required");
  await expect.poll(questions).toHaveLength(8);
  for (const { callId } of await questions())
    await worker.api(`calls/${callId}/answer`, { answer: "Yes." });

  await statusOf(worker, RUN).toBe("completed");
  expect(invoke.mock.calls.filter(([, operation]) => operation === "startChild")).toHaveLength(8);
});

test("a child's work ends when its owner loses the grant for the work above it", async () => {
  const env = { API_KEYS: apiKeys({ ann: ["run:a"] }) };
  const worker = await testWorker(triage([[["bank.wire", { id: "w" }]], "Paid."], { env }));
  await worker.api("runs", { agent: "a", input: "Go." }, { key: keyOf("ann") });
  const { callId } = await waiting(worker);
  await worker.redeploy({ env: { API_KEYS: apiKeys({ ann: ["run:billing"] }) } });
  expect((await worker.client.approve(callId)).error.code).toBe("binding_changed");
  expect(await world.counts()).toEqual({});
});

test("with a crash at any step there is one child, whose approval and question are each met once", async () => {
  const turn = [
    ["bank.wire", { id: "w" }],
    ["ask.user", { question: "Sure?" }],
  ];
  const crashes = await forEachCrash(triage([turn, "Paid."]), async (worker) => {
    world = outside();
    await startRun(worker, { mode: "background" });
    await expect
      .poll(async () => {
        for (const { callId, status } of [
          ...(await inboxOf(worker)),
          ...(await inboxOf(worker, "?status=input_required")),
        ]) {
          const found = { status: (await world.counts()).w ? "ok" : "error" };
          const [action, body] = {
            pending: ["approve", {}],
            unknown: ["resolve", found],
            input_required: ["answer", { answer: "Yes." }],
          }[status];
          await worker.api(`calls/${callId}/${action}`, body);
        }
        return (await read(worker, RUN)).text;
      })
      .toBe("Paid.");
    const { messages } = await read(worker, "sessions/s/messages");
    const child = await read(worker, `sessions/${messages[2].callId}/messages`);
    expectPaired(child.messages);
    expect(child.messages.map(({ role }) => role[0]).join("")).toBe("uatta");
    expect((await world.counts()).w ?? 0).toBe(child.messages[2].isError ? 0 : 1);
    expect((await read(worker, `calls/${messages[2].callId}`)).evidence).toHaveLength(1);
  });
  expect(crashes).toBeGreaterThan(30);
}, 120_000);

describe("a message that answers a child's question", () => {
  const ask = (question) => [["ask.user", { question }]];
  const steer = (worker, runId, input) =>
    worker.api("sessions/s/runs", {
      agent: "a",
      input,
      runId,
      ifBusy: "steer",
      mode: "background",
    });
  const said = async (worker, sessionId) =>
    (await read(worker, `sessions/${sessionId}/messages`)).messages
      .filter(({ role }) => role !== "assistant")
      .map(({ content }) => content);

  test.each([
    ["has asked another", [ask("Colour?"), ask("Size?")], "waiting", ["Go."]],
    ["has ended, and so has its parent", [ask("Colour?"), "Paid."], "completed", ["Go.", "Paid."]],
  ])("is only that when it is sent again, and the child %s", async (_, turns, status, heard) => {
    const worker = await testWorker(triage(turns));
    await startRun(worker);
    const { callId, sessionId } = await waiting(worker, "input_required");
    const { append } = JobRows.prototype;
    const spy = vi.spyOn(JobRows.prototype, "append").mockImplementation(function (events) {
      if (events.some(({ type }) => type === "run.steered")) throw new Error("The disk failed.");
      return append.call(this, events);
    });
    onTestFinished(() => spy.mockRestore());
    expect((await steer(worker, "m", "Red")).status).toBe(500);
    spy.mockRestore();
    await statusOf(worker, `calls/${callId}`).toBe("ok");
    await statusOf(worker, `sessions/${sessionId}`).toBe(status);
    await statusOf(worker, RUN).toBe(status);

    expect((await steer(worker, "m", "Red")).body.runId).toBe("r");
    await statusOf(worker, "sessions/s/runs/m").toBe(status);
    expect(await said(worker, sessionId)).toEqual(["Pay it.", "Red"]);
    expect(await said(worker, "s")).toEqual(heard);
  });

  test("joins the conversation if another message answers first", async () => {
    const gate = gateOfTest();
    const hooks = { afterToolCall: ({ output }) => (output === "Red" ? gate.pass() : undefined) };
    const worker = await testWorker(triage([ask("Colour?"), ask("Size?")], { hooks }));
    await startRun(worker);
    const { sessionId } = await waiting(worker, "input_required");
    const slow = steer(worker, "m1", "Red");
    await gate.reached();
    await steer(worker, "m2", "Blue");
    gate.open();
    expect((await slow).body.runId).toBe("r");
    await expect.poll(() => said(worker, "s")).toContainEqual(expect.stringContaining("Red"));
    expect(await said(worker, sessionId)).toEqual(["Pay it.", "Blue"]);
  });
});

test.each([false, true])(
  "a chat client, with stream: %s, is answered after the child's work",
  async (stream) => {
    const ask = async (turns) => {
      const worker = await testWorker(triage(turns));
      const chat = { model: "a", stream, messages: [{ role: "user", content: "Go." }] };
      return JSON.stringify((await worker.api("chat/completions", chat)).body);
    };
    expect(await ask([[["bank.pay", { id: "p" }]], "Paid."])).toContain("Paid.");
    expect(await ask([[["bank.wire", { id: "w" }]], "Paid."])).toContain("is waiting for a person");
  },
);
