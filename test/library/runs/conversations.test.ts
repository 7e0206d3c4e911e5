import { askUser } from "toolpost";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { ModelError } from "../../../src/models/provider.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import {
  agentOf,
  expectPaired,
  gateOfTest,
  parseEvents,
  read,
  statusOf,
  withTools,
} from "../support.ts";

const path = (runId) => `sessions/s/runs/${runId}`;
const send = (worker, input, extra) =>
  worker.api("sessions/s/runs", { agent: "a", input, runId: input.slice(0, 20), ...extra });
const start = (worker, input, extra) => send(worker, input, { mode: "background", ...extra });
const queue = (worker, input, extra) => start(worker, input, { ifBusy: "queue", ...extra });
const steer = (worker, input, extra) => send(worker, input, { ifBusy: "steer", ...extra });
const transcript = async (worker) => (await read(worker, "sessions/s/messages")).messages;
const said = (messages) =>
  messages
    .filter(({ role, content }) => role === "user" && !content.startsWith("["))
    .map(({ content }) => content);

/**
 * An agent that refunds when it is told "Refund…", holds its answer to "Slow…" at `gate`, fails at
 * "Fail…", never stops at "Loop…", and otherwise repeats what it has not answered.
 */
function shop({ limits, ...options } = {}) {
  const gate = gateOfTest();
  const refunds = [];
  const model = scriptedModel(async ({ messages, purpose }) => {
    if (purpose === "summary") return "Notes.";
    const last = messages.findLast(({ role }) => role === "user").content;
    const isFresh = messages.at(-1).role === "user";
    if (last.startsWith("Refund") && isFresh) return [["s.refund", { what: last }]];
    if (last.startsWith("Loop")) return [["s.look"]];
    if (last.startsWith("Slow")) await gate.pass();
    if (last.includes("ail")) throw new ModelError("fatal", "It broke.");
    if (last.startsWith("[") || !isFresh)
      return `Outcome: ${messages.at(-1).content.split("\n").at(-1)}`;
    const fresh = messages.slice(messages.findLastIndex(({ role }) => role !== "user") + 1);
    return `Re: ${said(fresh)
      .map((text) => text.slice(0, 20))
      .join(", ")}`;
  }, limits);
  const tools = {
    look: { run: () => "seen" },
    refund: {
      effect: "write",
      approval: true,
      input: z.object({ what: z.string() }),
      run: ({ what }) => refunds.push(what) && `paid ${what}`,
    },
  };
  return { gate, model, refunds, options: withTools(tools, { model, ...options }) };
}

async function open(options) {
  const made = shop(options);
  return { ...made, worker: await testWorker(made.options) };
}

/** A session whose run "Refund" waits for `callId`. */
async function waiting(options) {
  const made = await open(options);
  const [callId] = (await send(made.worker, "Refund")).body.waitingOn;
  return { ...made, callId };
}

function expectOnlyGrows({ requests }) {
  for (const [index, { messages }] of requests.entries()) {
    expectPaired(messages);
    const before = requests[index - 1]?.messages ?? [];
    expect(messages.slice(0, before.length)).toEqual(before);
  }
}

describe("queue", () => {
  test("runs start in their turn, each with its own agent, and a cancelled one is never seen", async () => {
    const { options, gate, model } = shop();
    const other = { ...agentOf(options.services[0], { instructions: "Other." }), name: "b" };
    const worker = await testWorker({ ...options, agents: [...options.agents, other] });
    await start(worker, "Slow");
    await gate.reached();
    expect((await send(worker, "No")).body.error).toMatchObject({
      code: "session_busy",
      runId: "Slow",
    });
    expect((await queue(worker, "One", { agent: "b" })).body).toMatchObject({
      status: "queued",
      input: "One",
    });
    await queue(worker, "Two");
    await queue(worker, "Three");
    await queue(worker, "Four");
    await queue(worker, "Three");
    expect((await queue(worker, "Else", { runId: "Three" })).status).toBe(422);
    for (const id of ["Two", "Four"]) {
      expect((await worker.api(`${path(id)}/cancel`, {})).body.status).toBe("cancelled");
    }
    expect(await read(worker, "sessions/s")).toMatchObject({ runId: "Slow", status: "running" });
    expect(said(await transcript(worker))).toEqual(["Slow"]);
    expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(409);

    const waited = send(worker, "Three", { ifBusy: "queue" });
    const streamed = send(worker, "One", { agent: "b", ifBusy: "queue", mode: "stream" });
    gate.open();
    expect((await waited).body).toMatchObject({ status: "completed", text: "Re: Three" });
    const statuses = parseEvents((await streamed).body).flatMap(({ run }) => run?.status ?? []);
    expect(statuses).toEqual(["queued", "running", "completed"]);
    expect(model.requests.map(({ instructions }) => instructions)).toEqual([
      "Help.",
      "Other.",
      "Help.",
    ]);
    await expect
      .poll(async () => (await read(worker, "sessions")).sessions[0])
      .toMatchObject({ runId: "Three", status: "completed" });
    expect((await send(worker, "Five")).body.text).toBe("Re: Five");
    expect(said(await transcript(worker))).toEqual(["Slow", "One", "Three", "Five"]);
    expectOnlyGrows(model);
  });

  test("behind a run that waits, a request is answered at once, and a cancel lets the next start", async () => {
    const { worker } = await waiting();
    const session = worker.client.session("s");
    expect((await send(worker, "One", { ifBusy: "queue" })).body.status).toBe("queued");
    const events = Array.fromAsync(
      session.stream({ agent: "a", input: "Two", runId: "Two", ifBusy: "queue" }),
    );
    await expect(events).rejects.toMatchObject({ code: "queued" });
    await session.cancel("Refund");
    await statusOf(worker, path("Two")).toBe("completed");
    expect(said(await transcript(worker))).toEqual(["Refund", "One", "Two"]);
  });

  test("its owner is checked again when its turn comes", async () => {
    const { worker, model } = await open({ env: { API_KEYS: apiKeys({ ann: ["run:a"] }) } });
    for (const input of ["Refund", "One"]) {
      const request = { agent: "a", input, runId: input, ifBusy: "queue" };
      await worker.api("sessions/s/runs", request, { key: keyOf("ann") });
    }
    await worker.redeploy({ env: { API_KEYS: apiKeys({ ann: [] }) } });
    await worker.api(`${path("Refund")}/cancel?owner=ann`, {});
    await expect
      .poll(() => read(worker, `${path("One")}?owner=ann`))
      .toMatchObject({ error: { code: "binding_changed" } });
    expect(model.requests).toHaveLength(1);
  });

  test("the 21st is refused, and a reset cancels them all", async () => {
    const { worker, model } = await waiting();
    const answers = await Promise.all(Array.from({ length: 21 }, (_, n) => queue(worker, `Q${n}`)));
    const refused = answers.filter(({ status }) => status !== 202);
    expect(refused).toMatchObject([{ status: 429, body: { error: { code: "queue_full" } } }]);
    await worker.api("sessions/s/reset", {});
    const { runs } = await read(worker, "sessions/s/runs");
    expect(runs.map(({ status }) => status)).toEqual(Array(21).fill("cancelled"));
    await send(worker, "Anew");
    expect(model.requests.map(({ messages }) => said(messages))).toEqual([["Refund"], ["Anew"]]);
  });
});

describe("steer", () => {
  test("with no active run it starts one", async () => {
    const { worker } = await open();
    expect((await steer(worker, "Hi")).body).toMatchObject({ runId: "Hi", text: "Re: Hi" });
  });

  test("messages that come during an answer follow it, once each, and the run answers them too", async () => {
    const { worker, gate, model } = await open();
    await start(worker, "Slow");
    await gate.reached();
    const large = `Large${"!".repeat(100_000)}`;
    for (const input of ["One", large, "One"]) {
      expect((await steer(worker, input, { mode: "background" })).body.runId).toBe("Slow");
    }
    expect((await steer(worker, "Else", { runId: "One" })).status).toBe(422);
    gate.open();
    const { body } = await steer(worker, "One");
    expect(body).toMatchObject({
      runId: "Slow",
      status: "completed",
      text: `Re: One, ${large.slice(0, 20)}`,
    });
    expect(await read(worker, path("One"))).toEqual(body);
    expect(await transcript(worker)).toMatchObject([
      { content: "Slow" },
      { content: "Re: Slow" },
      { content: "One", messageId: "One", runId: "Slow" },
      { content: large },
      { role: "assistant" },
    ]);
    expectOnlyGrows(model);
  });

  test("a run that waits goes on talking, and tells the outcome when it comes", async () => {
    const { worker, model, callId, refunds } = await waiting();
    expect((await steer(worker, "One")).body).toMatchObject({
      status: "waiting",
      waitingOn: [callId],
      text: "Re: One",
    });
    const events = parseEvents((await steer(worker, "Two", { mode: "stream" })).body);
    expect(events).toMatchObject([
      { run: { status: "running", waitingOn: [callId] } },
      { type: "input", messageId: "Two", input: "Two" },
      { delta: "Re: Two" },
      { type: "message" },
      { run: { status: "waiting" } },
    ]);
    const whole = parseEvents(await read(worker, `${path("Refund")}/events`));
    expect(whole.slice(-5)).toEqual(events);
    for (const { messages } of model.requests.slice(1)) {
      expect(messages.at(-2).content).toContain(`${callId} is still waiting`);
    }

    await worker.client.approve(callId, { input: { what: "half" } });
    await statusOf(worker, path("Refund")).toBe("completed");
    expect(refunds).toEqual(["half"]);
    const messages = await transcript(worker);
    expect(messages).toMatchObject([
      { content: "Refund" },
      { toolCalls: [{ callId, input: { what: "half" }, originalInput: { what: "Refund" } }] },
      { role: "tool", callId, waiting: "pending" },
      { content: "One" },
      { content: "Re: One" },
      { content: "Two" },
      { content: "Re: Two" },
      { role: "user", automatic: true, callId },
      { content: "Outcome: > paid half" },
    ]);
    for (const { createdAt, runId, runStatus } of messages) {
      expect([runId, runStatus, new Date(createdAt).toISOString()]).toEqual([
        "Refund",
        "completed",
        createdAt,
      ]);
    }
    expectOnlyGrows(model);
  });

  test("each of two waiting calls is told as it ends", async () => {
    const { worker, callId, model } = await waiting();
    const [, second] = (await steer(worker, "Refund more")).body.waitingOn;
    await worker.client.reject(callId, { reason: "No." });
    await expect
      .poll(() => read(worker, path("Refund")))
      .toMatchObject({
        status: "waiting",
        waitingOn: [second],
        text: expect.stringContaining("rejected the call: No."),
      });
    await worker.client.approve(second);
    await expect
      .poll(() => read(worker, path("Refund")))
      .toMatchObject({ status: "completed", text: "Outcome: > paid Refund more" });
    expectOnlyGrows(model);
  });

  test("a call that is approved while the model talks is made at once", async () => {
    const { worker, gate, callId, model } = await waiting();
    await steer(worker, "Slow", { mode: "background" });
    await gate.reached();
    expect((await worker.client.approve(callId)).status).toBe("ok");
    gate.open();
    expect((await steer(worker, "Slow")).body.text).toBe("Outcome: > paid Refund");
    expectOnlyGrows(model);
  });

  test("a failure leaves calls waiting, and each message has its own turns", async () => {
    const { worker, callId, model } = await waiting({ agent: { maxTurns: 3 } });
    const failed = (code) => ({ status: "waiting", waitingOn: [callId], error: { code } });
    expect((await steer(worker, "Fail")).body).toMatchObject(failed("model_error"));
    expect((await steer(worker, "One")).body.text).toBe("Re: One");
    for (const [input, maxTurns] of [["Loop"], ["Loop less", 1]]) {
      const before = model.requests.length;
      expect((await steer(worker, input, { maxTurns })).body).toMatchObject(failed("max_turns"));
      expect(model.requests.length - before).toBe(maxTurns ?? 3);
    }
    await worker.client.approve(callId);
    await statusOf(worker, path("Refund")).toBe("completed");
    expect((await read(worker, path("Refund"))).error).toBeUndefined();
    expectOnlyGrows(model);
  });

  test("a message that comes during a failing answer is still answered", async () => {
    const { worker, gate } = await open();
    await start(worker, "Slow, then fail");
    await gate.reached();
    await steer(worker, "One", { mode: "background" });
    gate.open();
    expect((await steer(worker, "One")).body).toMatchObject({
      status: "completed",
      text: "Re: Slow, then fail, One",
    });
  });

  test("after a cancel, the next run knows what became of the call and of the messages", async () => {
    const { worker, gate, model } = await waiting();
    await steer(worker, "Slow", { mode: "background" });
    await gate.reached();
    await steer(worker, "Unread", { mode: "background" });
    await worker.api(`${path("Unread")}/cancel`, {});
    expect((await send(worker, "Next")).body.text).toBe("Re: Next");
    const { messages } = model.requests.at(-1);
    expect(said(messages)).toEqual(["Refund", "Slow", "Unread", "Next"]);
    expect(JSON.stringify(messages)).toContain("Error (cancelled)");
    expect(
      (await transcript(worker)).find(({ messageId }) => messageId === "Unread").runStatus,
    ).toBe("cancelled");
    expectOnlyGrows(model);
  });

  test("a summary loses neither a waiting call nor an unanswered message", async () => {
    const { worker, callId, model } = await waiting({
      limits: { contextTokens: 3000, outputTokens: 200 },
    });
    for (let n = 0; n < 8; n++) {
      const input = `Long ${n}`.padEnd(1500);
      expect((await steer(worker, input)).body.text).toContain(`Long ${n}`);
      expect(JSON.stringify(model.requests.at(-1).messages)).toContain(
        `${callId} is still waiting`,
      );
    }
    expect(model.requests.at(-1).messages[0].content).toContain("Notes.");
    await worker.client.approve(callId);
    await statusOf(worker, path("Refund")).toBe("completed");
    expect(model.requests.at(-1).messages.at(-1).content).toMatch(
      /s_refund with {"what":"Refund"}.*succeeded/,
    );
  });

  test("another agent, or a 21st unanswered message, is refused", async () => {
    const { options, gate } = shop();
    const worker = await testWorker({
      ...options,
      agents: [...options.agents, { ...options.agents[0], name: "b" }],
    });
    await start(worker, "Slow");
    await gate.reached();
    expect((await steer(worker, "Hi", { agent: "b" })).body.error.code).toBe("session_busy");
    const sent = Array.from({ length: 21 }, (_, n) =>
      steer(worker, `M${n}`, { mode: "background" }),
    );
    expect((await Promise.all(sent)).filter(({ status }) => status !== 202)).toMatchObject([
      { status: 429, body: { error: { code: "queue_full" } } },
    ]);
    gate.open();
    await statusOf(worker, path("Slow")).toBe("completed");
    expect(said(await transcript(worker))).toHaveLength(21);
  });

  test("a message answers the run's question, once", async () => {
    const model = scriptedModel(({ messages }) =>
      messages.length === 1
        ? [["ask.user", { question: "Which?" }]]
        : `Took ${messages.at(-1).content}`,
    );
    const worker = await testWorker({
      services: [],
      agents: [agentOf(askUser, { maxTurns: 1 })],
      model,
    });
    const [callId] = (await send(worker, "Go")).body.waitingOn;
    for (const { body } of await Promise.all([steer(worker, "Red"), steer(worker, "Red")])) {
      expect(body).toMatchObject({ runId: "Go", status: "completed", text: "Took Red" });
    }
    expect(await read(worker, `calls/${callId}`)).toMatchObject({
      output: "Red",
      decision: { action: "answer" },
    });
    expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3]);
  });

  test("a script goes on through messages and outcomes, until the run is too large for more", async () => {
    const long = "x".repeat(990_000);
    const model = scriptedModel([[["s.wire"]], "Waiting.", ...Array(20).fill(long)], {
      contextTokens: 1e9,
      outputTokens: 1e6,
    });
    const wire = { effect: "write", approval: true, run: () => 1 };
    const worker = await testWorker(withTools({ wire }, { model }));
    const [callId] = (await send(worker, "Go")).body.waitingOn;
    expect((await steer(worker, "Well?")).body.text).toBe("Waiting.");
    let answer = { status: 200 };
    for (let n = 0; n < 18 && answer.status === 200; n++) answer = await steer(worker, `More ${n}`);
    expect(answer.body.error).toMatchObject({
      code: "queue_full",
      message: expect.stringContaining("too long"),
    });
    await worker.client.approve(callId);
    await statusOf(worker, path("Go")).toBe("completed");
  });

  test("only the last answer must fit the output schema", async () => {
    const model = scriptedModel(({ messages }) => {
      if (messages.length === 1) return [["s.wire"]];
      return messages.at(-1).content === "Well?" ? "Soon." : '{"done":true}';
    });
    const wire = { effect: "write", approval: true, run: () => 1 };
    const output = z.object({ done: z.boolean() });
    const worker = await testWorker(withTools({ wire }, { model, agent: { output } }));
    const [callId] = (await send(worker, "Go")).body.waitingOn;
    expect((await steer(worker, "Well?")).body.text).toBe("Soon.");
    await worker.client.approve(callId);
    await expect.poll(async () => (await read(worker, path("Go"))).output).toEqual({ done: true });
  });
});

test("steered and queued messages are answered once and in order, with a crash at every step", async () => {
  const { options, refunds } = shop();
  const crashes = await forEachCrash(options, async (worker) => {
    refunds.length = 0;
    const [callId] = (await send(worker, "Refund")).body.waitingOn;
    expect((await queue(worker, "Two")).status).toBe(202);
    expect((await steer(worker, "One")).body).toMatchObject({ status: "waiting", text: "Re: One" });
    await expect
      .poll(async () => {
        const { status } = await read(worker, `calls/${callId}`);
        if (status === "pending") await worker.api(`calls/${callId}/approve`, {});
        if (status === "unknown") await worker.api(`calls/${callId}/resolve`, { status: "ok" });
        // The list comes from the directory, so only alarms can bring the queued run about.
        return (await read(worker, "sessions")).sessions[0];
      })
      .toMatchObject({ runId: "Two", status: "completed" });
    const messages = await transcript(worker);
    expect(messages.map(({ role }) => role[0]).join("")).toBe("uatuauaua");
    expect(said(messages)).toEqual(["Refund", "One", "Two"]);
    expect(refunds.length).toBeLessThan(2);
  });
  expect(crashes).toBeGreaterThan(40);
});
