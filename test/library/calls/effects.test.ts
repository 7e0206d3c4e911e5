import { ToolError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { beforeEach, describe, expect, test, vi } from "vitest";
import * as z from "zod";
import {
  agentOf,
  bank,
  expectPaired,
  inboxOf,
  inLogOf,
  inSession,
  latch,
  never,
  outside,
  QUICK,
  read,
  statusOf,
  withTools,
} from "../support.ts";

let world;
beforeEach(() => {
  world = outside();
});

const RUN = "sessions/s/runs/r";
const key = (value) => ({ headers: { "idempotency-key": value } });
const times = (count, act) => Promise.all(Array.from({ length: count }, act));
const crash = () => Promise.reject(new Error("socket closed"));

function bankOptions(changes, { agent, ...options } = {}) {
  const service = bank(() => world, changes);
  return {
    services: [service],
    agents: [agentOf(service, agent)],
    ...options,
    limits: { ...QUICK, ...options.limits },
  };
}
const startBank = (changes, options) => testWorker(bankOptions(changes, options));
const startRun = async (worker, extra) =>
  (await worker.api("sessions/s/runs", { agent: "a", input: "Go.", runId: "r", ...extra })).body;

describe("repeats", () => {
  test("many identical keyed calls at once are one call", async () => {
    const { api } = await startBank();
    const answers = await times(30, () => api("tools/bank.pay", { id: "x" }, key("k")));
    expect(new Set(answers.map(({ body }) => `${body.callId} ${body.status}`))).toEqual(
      new Set([`${answers[0].body.callId} ok`]),
    );
    expect(await world.counts()).toEqual({ x: 1 });
  });

  test("a key belongs to one tool, input and session", async () => {
    const { api } = await startBank();
    await api("tools/bank.pay", { id: "x" }, key("k"));
    expect((await api("tools/bank.pay", { id: "y" }, key("k"))).status).toBe(422);
    expect((await api("tools/bank.wire", { id: "x" }, key("k"))).status).toBe(422);
    await api(
      "tools/bank.pay",
      { id: "x" },
      { headers: { "idempotency-key": "k", "x-session-id": "s" } },
    );
    expect(await world.counts()).toEqual({ x: 2 });
    expect((await api("sessions/s/calls")).body.calls).toMatchObject([
      { sessionId: "s", input: { id: "x" } },
    ]);
  });

  test("without a key: 409 while it runs, the same call while it waits, a new one once it ended", async () => {
    const gate = latch();
    const { api } = await testWorker(
      withTools({
        pay: { effect: "write", run: gate.pass },
        lost: { effect: "write", run: crash },
      }),
    );
    const first = api("tools/s.pay", { a: 1, b: 2 });
    await gate.reached();
    const repeat = await api("tools/s.pay", { b: 2, a: 1 });
    gate.open();
    expect([repeat.status, repeat.body.error.callId]).toEqual([409, (await first).body.callId]);
    expect((await api("tools/s.pay", { a: 1, b: 2 })).body.callId).not.toBe(
      (await first).body.callId,
    );

    const lost = await api("tools/s.lost", {});
    expect(lost.status).toBe(424);
    expect((await api("tools/s.lost", {})).body).toEqual(lost.body);
  });
});

describe("approval", () => {
  test("many approvals of one call give one effect", async () => {
    const { api } = await startBank();
    const pending = await api("tools/bank.wire", { id: "x" });
    expect([pending.status, await world.counts()]).toEqual([202, {}]);
    const answers = await times(20, (_, n) =>
      api(`calls/${pending.body.callId}/approve`, n % 2 ? {} : { input: { id: "x" } }),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([200, ...Array(19).fill(409)]);
    expect(await world.counts()).toEqual({ x: 1 });
    expect((await api(`calls/${pending.body.callId}`)).body).toMatchObject({
      status: "ok",
      owner: "admin",
      decision: { action: "approve", by: "admin" },
    });
  });

  test("an edit is validated, passes the before hooks and is shown to the model", async () => {
    const model = scriptedModel([
      [["bank.wire", { id: "asked" }]],
      ({ messages }) => messages.at(-1).content,
    ]);
    const hooks = {
      beforeToolCall: ({ input }) => (input.id === "banned" ? { block: "Banned." } : undefined),
    };
    const worker = await startBank({}, { model, hooks });
    const approve = (
      (callId) => (input) =>
        worker.api(`calls/${callId}/approve`, { input })
    )((await startRun(worker)).waitingOn[0]);

    expect((await approve({ id: 5 })).status).toBe(400);
    expect((await approve({ id: "banned" })).status).toBe(403);
    expect((await approve({ id: "edited" })).body).toMatchObject({
      input: { id: "edited" },
      decision: { originalInput: { id: "asked" } },
    });
    await statusOf(worker, RUN).toBe("completed");
    expect((await read(worker, RUN)).text).toBe(
      'An approver changed the input to {"id":"edited"}.\n{"done":"edited"}',
    );
    expect(await world.counts()).toEqual({ edited: 1 });
  });

  test("siblings finish once, and the last decision resumes the run once", async () => {
    const model = scriptedModel([
      [
        ["bank.pay", { id: "p" }],
        ["bank.wire", { id: "w1" }],
        ["bank.wire", { id: "w2" }],
      ],
      "Done.",
    ]);
    const worker = await startBank({}, { model });
    const { status, waitingOn } = await startRun(worker);
    expect([status, waitingOn.length, await world.counts()]).toEqual(["waiting", 2, { p: 1 }]);
    await worker.redeploy();

    await worker.api(`calls/${waitingOn[0]}/approve`, {});
    expect(await read(worker, RUN)).toMatchObject({ status: "waiting", waitingOn: [waitingOn[1]] });
    await worker.api(`calls/${waitingOn[1]}/reject`, { reason: "Too much." });
    await statusOf(worker, RUN).toBe("completed");
    expect(model.requests).toHaveLength(2);
    expect(model.requests[1].messages.at(-1)).toMatchObject({
      isError: true,
      content: expect.stringContaining("Too much."),
    });
    expect(await world.counts()).toEqual({ p: 1, w1: 1 });
    await expect.poll(() => inboxOf(worker)).toEqual([]);
  });

  test("a call can be approved while its sibling is still running", async () => {
    const gate = latch();
    const model = scriptedModel([
      [
        ["bank.look", { id: "l" }],
        ["bank.wire", { id: "w" }],
      ],
      "Done.",
    ]);
    const worker = await startBank({ look: { run: gate.pass } }, { model });
    await startRun(worker, { mode: "background" });
    await expect.poll(() => inboxOf(worker)).toHaveLength(1);
    expect(
      (await worker.api(`calls/${(await inboxOf(worker))[0].callId}/approve`, {})).body.status,
    ).toBe("ok");
    gate.open();
    await statusOf(worker, RUN).toBe("completed");
  });

  test("an undecided call expires with no request, and its run goes on", async () => {
    const model = scriptedModel([[["bank.wire", { id: "w" }]], "Gave up."]);
    const worker = await startBank({}, { model, limits: { approvalMs: 300 } });
    await startRun(worker);
    await expect.poll(() => model.requests.length).toBe(2);
    const { callId, content } = model.requests[1].messages.at(-1);
    expect(content).toContain("expired");
    expect((await worker.api(`calls/${callId}/approve`, {})).status).toBe(410);
    expect(await world.counts()).toEqual({});
  });

  test("a waiting run has one alarm, at its expiry, and an idle session has none", async () => {
    const worker = await startBank(
      {},
      { model: scriptedModel([[["bank.wire", { id: "w" }]], "Done."]) },
    );
    const [callId] = (await startRun(worker)).waitingOn;
    const alarm = () => expect.poll(() => inSession("s", (storage) => storage.getAlarm()));
    await alarm().toBe(Date.parse((await read(worker, `calls/${callId}`)).expiresAt));
    await worker.api(`calls/${callId}/approve`, {});
    await alarm().toBeNull();
    await worker.redeploy();
    await read(worker, RUN);
    await alarm().toBeNull();
  });
});

describe("unknown", () => {
  test("stays so through a restart, a cancel and a reset, and settling it revives nothing", async () => {
    const model = scriptedModel([
      [
        ["bank.pay", { id: "p" }],
        ["bank.wire", { id: "w" }],
      ],
      "Done.",
    ]);
    const run = vi.fn(crash);
    const worker = await startBank({ pay: { run } }, { model });
    const [lost, pending] = (await startRun(worker)).waitingOn;
    await worker.redeploy();
    expect((await worker.api(`${RUN}/cancel`, {})).body).toMatchObject({
      status: "cancelled",
      waitingOn: [],
    });
    const { messages } = await read(worker, "sessions/s/messages");
    expectPaired(messages);
    expect(messages[2].content).toContain("do not repeat it");
    expect((await read(worker, `calls/${pending}`)).error.code).toBe("cancelled");

    await worker.api("sessions/s/reset", {});
    await expect.poll(() => inboxOf(worker)).toMatchObject([{ callId: lost, status: "unknown" }]);
    expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(409);
    expect(
      (await worker.api(`calls/${lost}/resolve`, { status: "ok", output: 1 })).body,
    ).toMatchObject({ status: "ok", output: 1 });
    expect((await read(worker, RUN)).status).toBe("cancelled");
    expect([run.mock.calls.length, model.requests.length]).toEqual([1, 1]);
    expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(204);
  });

  test("cancelling a change in flight makes it unknown, until its own result comes", async () => {
    const gate = latch();
    const run = (_, { signal }) => gate.pass().then(() => ({ aborted: signal.aborted }));
    const worker = await startBank(
      { pay: { run } },
      { model: scriptedModel([[["bank.pay", { id: "p" }]]]) },
    );
    await startRun(worker, { mode: "background" });
    await gate.reached();
    await worker.api(`${RUN}/cancel`, {});
    const { messages } = await read(worker, "sessions/s/messages");
    const path = `calls/${messages[2].callId}`;
    expect((await read(worker, path)).status).toBe("unknown");
    gate.open();
    await statusOf(worker, path).toBe("ok");
    expect((await read(worker, path)).output).toEqual({ aborted: true });
    expect((await read(worker, "sessions/s/messages")).messages).toEqual(messages);
  });

  test("a late result resumes a waiting run", async () => {
    const gate = latch();
    const model = scriptedModel([
      [["bank.pay", { id: "p" }]],
      ({ messages }) => messages.at(-1).content,
    ]);
    const worker = await startBank(
      { pay: { timeout: 20, run: () => gate.pass().then(() => "paid late") } },
      { model },
    );
    expect((await startRun(worker)).status).toBe("waiting");
    gate.open();
    await expect
      .poll(() => read(worker, RUN))
      .toMatchObject({ status: "completed", text: "paid late" });
  });

  test("the first settlement wins, and later evidence is logged", async () => {
    const gate = latch();
    const worker = await testWorker(
      withTools({
        pay: {
          effect: "write",
          timeout: 20,
          output: z.int(),
          run: () => gate.pass().then(() => 1),
        },
      }),
    );
    const path = `calls/${(await worker.api("tools/s.pay", {})).body.callId}`;
    expect((await worker.api(`${path}/resolve`, { status: "ok", output: "one" })).status).toBe(400);
    await worker.api(`${path}/resolve`, {
      status: "error",
      error: "The bank has no such payment.",
    });
    gate.open();
    await expect
      .poll(() => read(worker, path))
      .toMatchObject({
        status: "error",
        evidence: [
          { source: "resolve", status: "error" },
          { source: "late_result", status: "ok" },
        ],
      });
    expect((await worker.api(`${path}/resolve`, { status: "ok" })).status).toBe(409);
  });

  test("a ToolError on a retry does not settle an earlier unanswered attempt", async () => {
    const run = (_, { attempt }) =>
      attempt === 1 ? crash() : Promise.reject(new ToolError("Duplicate."));
    const { api } = await testWorker(
      withTools({
        save: { effect: "idempotent", run },
        down: { effect: "idempotent", run: crash },
      }),
    );
    expect((await api("tools/s.save", {})).body.status).toBe("unknown");
    expect((await api("tools/s.down", {})).body.status).toBe("unknown");
  });

  test.each([
    [
      { status: "done", output: 7 },
      { status: "ok", output: 7 },
    ],
    [{ status: "never" }, { status: "error", error: { code: "not_applied" } }],
  ])("reconcile is asked until it says %j", async (finding, outcome) => {
    const reconcile = (_, { attempt }) =>
      attempt === 1 ? crash() : attempt === 2 ? { status: "unsure" } : finding;
    const worker = await testWorker(withTools({ pay: { effect: "write", run: crash, reconcile } }));
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await expect.poll(() => read(worker, `calls/${callId}`)).toMatchObject(outcome);
    await expect.poll(() => inLogOf(callId, (storage) => storage.getAlarm())).toBeNull();
  });

  test("a reconcile that is never sure is asked a bounded number of times", async () => {
    const reconcile = vi.fn(() => ({ status: "unsure" }));
    const worker = await testWorker(
      withTools(
        { pay: { effect: "write", run: crash, reconcile } },
        { limits: { reconcileDelayMs: 1 } },
      ),
    );
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await expect.poll(() => reconcile.mock.calls.length).toBeGreaterThan(4);
    // The later pauses are long, so the log's clock is wound back.
    await expect
      .poll(async () => {
        await inLogOf(callId, async (storage) => {
          storage.sql.exec(
            "UPDATE events SET json = json_set(json, '$.at', 0) WHERE type = 'call.checked'",
          );
          if (storage.sql.exec("UPDATE agenda SET due = 1 WHERE due IS NOT NULL").rowsWritten) {
            await storage.setAlarm(Date.now());
          }
        });
        return inLogOf(callId, (storage) => storage.sql.exec("SELECT due FROM agenda").one().due);
      })
      .toBeNull();
    expect(reconcile).toHaveBeenCalledTimes(8);
    expect((await read(worker, `calls/${callId}`)).status).toBe("unknown");
  });
});

describe("bindings", () => {
  const script = () =>
    scriptedModel([[["bank.wire", { id: "w" }]], ({ messages }) => messages.at(-1).content]);

  test.each([
    ["schema", { input: z.object({ id: z.string(), currency: z.string().default("EUR") }) }],
    ["effect", { effect: "idempotent" }],
    ["identity", { identity: "another server" }],
  ])("a tool whose %s changed ends binding_changed without running", async (_, change) => {
    const worker = await startBank({}, { model: script() });
    const [inRun] = (await startRun(worker)).waitingOn;
    const direct = (await worker.api("tools/bank.wire", { id: "d" })).body.callId;
    await worker.redeploy(bankOptions({ wire: change }));
    for (const callId of [inRun, direct]) {
      expect((await worker.api(`calls/${callId}/approve`, {})).body.error.code).toBe(
        "binding_changed",
      );
    }
    await statusOf(worker, RUN).toBe("completed");
    expect(await world.counts()).toEqual({});
  });

  test("a run keeps its instructions and contracts across a deploy that rewords them", async () => {
    const model = script();
    const worker = await startBank({}, { model });
    const [callId] = (await startRun(worker)).waitingOn;
    const reworded = {
      description: "New words.",
      input: z.object({ id: z.string().describe("The ID.") }),
    };
    await worker.redeploy(
      bankOptions({ wire: reworded }, { agent: { instructions: "New rules." } }),
    );
    await worker.api(`calls/${callId}/approve`, {});
    await statusOf(worker, RUN).toBe("completed");
    const [before, after] = model.requests;
    expect([after.instructions, after.tools]).toEqual([before.instructions, before.tools]);
    expect(await world.counts()).toEqual({ w: 1 });
    await startRun(worker, { runId: "next" });
    expect(model.requests[2].instructions).toBe("New rules.");
  });

  test("sessions share large contracts, and keep them across a deploy", async () => {
    const model = scriptedModel(({ messages }) => (messages.length > 1 ? "Done." : [["s.pay"]]));
    const optionsWith = (description) =>
      withTools({ pay: { description, effect: "write", approval: true, run: () => 1 } }, { model });
    const description = "Many words. ".repeat(4000);
    const worker = await testWorker(optionsWith(description));
    const start = async (id) =>
      (await worker.api(`sessions/${id}/runs`, { agent: "a", input: "Go.", runId: "r" })).body;
    const sizeOf = (id) => inSession(id, ({ sql }) => sql.databaseSize);
    let count = 0;
    let run;
    await expect
      .poll(async () => {
        run = await start(++count);
        return sizeOf(`${count}`);
      })
      .toBeLessThan(description.length);

    await worker.redeploy(optionsWith("New words."));
    await worker.client.approve(run.waitingOn[0]);
    await statusOf(worker, `sessions/${count}/runs/r`).toBe("completed");
    expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
  });

  test("an idempotent change that was cut off stays unknown when its tool has changed", async () => {
    const run = vi.fn(never);
    const worker = await testWorker(withTools({ save: { effect: "idempotent", run } }));
    const answer = worker.api("tools/s.save", {});
    await expect.poll(() => run.mock.calls.length).toBe(1);
    await worker.redeploy(withTools({ save: { effect: "idempotent", identity: 2, run } }));
    expect((await answer).body).toMatchObject({
      status: "unknown",
      error: { code: "binding_changed" },
    });
  });
});

describe("the inbox", () => {
  test("pages through every waiting call once, oldest first", async () => {
    const worker = await startBank();
    const made = await times(45, (_, n) => worker.api("tools/bank.wire", { id: `w${n}` }));
    await expect.poll(() => inboxOf(worker, "?status=pending")).toHaveLength(45);
    const seen = [];
    for (let cursor = ""; cursor !== undefined; ) {
      const page = await read(worker, `calls?limit=10&cursor=${cursor}`);
      seen.push(...page.calls);
      cursor = page.nextCursor;
    }
    expect(seen.map(({ callId }) => callId).sort()).toEqual(
      made.map(({ body }) => body.callId).sort(),
    );
    expect(seen.map(({ createdAt }) => createdAt)).toEqual(
      seen.map(({ createdAt }) => createdAt).sort(),
    );
    expect(await inboxOf(worker, "?status=unknown")).toEqual([]);
  });

  test("onWaiting hears of each pending and unknown call, even after it throws", async () => {
    const heard = [];
    const onWaiting = (call) => (heard.push(call.status) === 1 ? crash() : undefined);
    const worker = await startBank({ wire: { run: crash } }, { hooks: { onWaiting } });
    const { callId } = (await worker.api("tools/bank.wire", { id: "w" })).body;
    await expect.poll(() => heard).toEqual(["pending", "pending"]);
    await worker.api(`calls/${callId}/approve`, {});
    await expect.poll(() => heard).toEqual(["pending", "pending", "unknown"]);
  });
});
