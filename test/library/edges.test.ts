// Rare meetings of features, each of which could repeat, lose or misreport a change.
import { ToolError } from "toolpost";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { interceptCommits } from "../../src/testing/objects.ts";
import {
  dumpSession,
  dumpTables,
  inboxOf,
  inLogOf,
  inSession,
  latch,
  read,
  statusOf,
  withTools,
} from "./support.ts";

const RUN = "sessions/s/runs/r";
const crash = () => Promise.reject(new Error("socket closed"));
const days = (ms) => ({ days: ms / (24 * 60 * 60 * 1000) });
const startRun = async (worker, extra) =>
  (await worker.api("sessions/s/runs", { agent: "a", input: "Go.", runId: "r", ...extra })).body;
const gateOfTest = () => {
  const gate = latch();
  onTestFinished(gate.open);
  return gate;
};

describe("a repeat without a key gives back the unknown call", () => {
  test("that stood second in a batch", async () => {
    const run = vi.fn(crash).mockResolvedValueOnce("paid");
    const { api } = await testWorker(
      withTools({ pay: { effect: "write", run } }, { limits: { concurrency: 1 } }),
    );
    const batch = [1, 2].map((id) => ({ jsonrpc: "2.0", id, method: "s.pay", params: {} }));
    const lost = (await api("execute", batch)).body[1].error.data;
    expect(lost.status).toBe("unknown");
    expect((await api("tools/s.pay", {})).body.callId).toBe(lost.callId);
  });

  test("that was made with a key in the same session", async () => {
    const { api } = await testWorker(withTools({ pay: { effect: "write", run: crash } }));
    const pay = async (headers) =>
      (await api("tools/s.pay", {}, { headers: { "x-session-id": "s", ...headers } })).body;
    const lost = await pay({ "idempotency-key": "k" });
    expect((await pay()).callId).toBe(lost.callId);
  });
});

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

  test("a default that is generated anew each time is refused at start", async () => {
    const input = z.object({ reference: z.string().default(() => Math.random().toString(36)) });
    const start = testWorker(withTools({ pay: { effect: "write", input, run: () => 1 } }));
    await expect(start).rejects.toThrow(/tool "s.pay".*a default is different each time/);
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

describe("the user's code outside a handler", () => {
  const identify = () => ({ id: "ann", grants: ["*"] });
  const asAnn = { key: "token" };

  test("a short outage of refresh does not use up an approved call, however often it is read", async () => {
    let down = true;
    const refresh = () => (down ? crash() : ["*"]);
    const worker = await testWorker(
      withTools(
        { pay: { effect: "write", approval: true, run: () => 1 } },
        { auth: { identify, refresh }, limits: { recoveryMs: 3000 } },
      ),
    );
    const path = `calls/${(await worker.api("tools/s.pay", {}, asAnn)).body.callId}`;
    void worker.api(`${path}/approve`, {});
    await statusOf(worker, path).not.toBe("pending");
    for (let look = 0; look < 10; look++) await read(worker, path);
    down = false;
    await statusOf(worker, path).not.toBe("running");
    expect(await read(worker, path)).toMatchObject({ status: "ok" });
  });

  test.each(["input", "output"])("an %s check that never answers is timed out", async (side) => {
    const gate = gateOfTest();
    const schema = z.object({}).refine(() => gate.pass().then(() => true));
    const pay = { effect: "write", timeout: 50, [side]: schema, run: () => ({}) };
    const worker = await testWorker(withTools({ pay }));
    void worker.api("tools/s.pay", {}, { headers: { "x-session-id": "s" } });
    await gate.reached();
    await expect
      .poll(async () => (await read(worker, "sessions/s/calls")).calls[0].status)
      .not.toBe("running");
  });

  test("a refresh that never answers leaves no alarm ringing after a cancel", async () => {
    const gate = gateOfTest();
    const refresh = () => gate.pass().then(() => ["*"]);
    const worker = await testWorker(
      withTools(
        { pay: { effect: "write", approval: true, run: () => 1 } },
        {
          model: scriptedModel([[["s.pay"]], "Done."]),
          auth: { identify, refresh },
          limits: { toolTimeoutMs: 50 },
        },
      ),
    );
    const request = { agent: "a", input: "Go.", runId: "r" };
    const [callId] = (await worker.api("sessions/s/runs", request, asAnn)).body.waitingOn;
    void worker.api(`calls/${callId}/approve`, {});
    await gate.reached();
    await worker.api(`${RUN}/cancel`, {}, asAnn);
    await expect.poll(async () => (await inLogOf(callId, dumpTables)).agenda).toEqual([]);
  });

  test("a model function that throws fails the run, and is not taken for a fault in storage", async () => {
    const model = (env) => env.MODELS.split(",");
    const worker = await testWorker(withTools({}, { agent: { model } }));
    const { status, error } = await startRun(worker);
    expect([status, error.code]).toEqual(["failed", "model_error"]);
  });
});

test("a run that is reset while its owner is being checked is not shown to the next", async () => {
  const gate = gateOfTest();
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).content === "Go." ? [["s.ask"]] : "Done.",
  );
  const auth = {
    identify: () => ({ id: "ann", grants: ["*"] }),
    refresh: () => gate.pass().then(() => ["*"]),
  };
  const { api } = await testWorker(
    withTools({ ask: { approval: true, run: () => 1 } }, { model, auth }),
  );
  const post = async (path, body = {}) => (await api(path, body, { key: "token" })).body;
  const [callId] = (await post("sessions/s/runs", { agent: "a", input: "Go." })).waitingOn;
  await post(`calls/${callId}/reject`);
  await gate.reached();
  await post("sessions/s/reset");
  gate.open();
  await expect.poll(async () => (await inLogOf(callId, dumpTables)).agenda).toEqual([]);

  await post("sessions/s/runs", { agent: "a", input: "Afresh." });
  expect(model.requests.at(-1).messages).toEqual([{ role: "user", content: "Afresh." }]);
});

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

describe("a passing fault in storage as the alarm rings", () => {
  /** Fails the first commit for which `isDue` holds. */
  function failOnce(isDue) {
    const fault = vi.fn(() => {
      throw new Error("disk busy");
    });
    interceptCommits((commit, { storage }) =>
      fault.mock.calls.length === 0 && isDue(storage) ? fault() : commit(),
    );
    return fault;
  }

  test("does not strand the caller of a run that is between two slices", async () => {
    const look = vi.fn(() => 1);
    const model = scriptedModel([Array(40).fill(["s.look"]), "Done."]);
    const worker = await testWorker(withTools({ look: { run: look } }, { model }));
    const isShelved = ({ sql }) => sql.exec("SELECT busy FROM agenda").one().busy === 0;
    const fault = failOnce((storage) => look.mock.calls.length > 0 && isShelved(storage));
    expect((await startRun(worker)).status).toBe("completed");
    expect(fault).toHaveBeenCalled();
  });

  test("does not lose the result of a change in flight", async () => {
    const gate = gateOfTest();
    const { api } = await testWorker(withTools({ pay: { effect: "write", run: gate.pass } }));
    const fault = failOnce(() => gate.waiting > 0);
    const answer = api("tools/s.pay", {});
    await expect.poll(() => fault).toHaveBeenCalled();
    gate.open();
    expect((await answer).body.status).toBe("ok");
  });
});

describe("a slow or failing onWaiting", () => {
  test("does not hold up reconcile", async () => {
    const gate = gateOfTest();
    const pay = { effect: "write", run: crash, reconcile: () => ({ status: "done" }) };
    const worker = await testWorker(withTools({ pay }, { hooks: { onWaiting: gate.pass } }));
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await expect.poll(() => read(worker, `calls/${callId}`)).toMatchObject({ status: "ok" });
  });

  test("does not hold up a run's next slice", async () => {
    const gate = gateOfTest();
    const look = vi.fn(() => 1);
    const model = scriptedModel([[["s.ask"], ...Array(40).fill(["s.look"])], "Done."]);
    const tools = { ask: { approval: true, run: () => 1 }, look: { run: look } };
    const worker = await testWorker(withTools(tools, { model, hooks: { onWaiting: gate.pass } }));
    await startRun(worker, { mode: "background" });
    await expect.poll(() => look.mock.calls.length).toBe(40);
  });

  test("does not keep the run's next waiting call out of the inbox", async () => {
    const gate = gateOfTest();
    const model = scriptedModel([[["s.ask"]], [["s.ask"]], "Done."]);
    const tools = { ask: { approval: true, run: () => 1 } };
    const worker = await testWorker(withTools(tools, { model, hooks: { onWaiting: gate.pass } }));
    const [first] = (await startRun(worker)).waitingOn;
    await gate.reached();
    await worker.api(`calls/${first}/approve`, {});
    await statusOf(worker, RUN).toBe("waiting");
    await expect.poll(() => inboxOf(worker)).toHaveLength(1);
  });

  test("does not leave an old status in the list of sessions", async () => {
    const gate = gateOfTest();
    const tools = { ask: { approval: true, run: () => 1 }, look: { run: () => 1 } };
    const hooks = { onWaiting: () => gate.pass().then(crash) };
    const worker = await testWorker(
      withTools(tools, { model: scriptedModel([[["s.ask"]]]), hooks }),
    );
    const listed = async () => (await read(worker, "sessions")).sessions[0];
    await startRun(worker);
    await gate.reached();
    await worker.api(`${RUN}/cancel`, {});
    await scheduler.wait(5);
    await worker.api("tools/s.look", {}, { headers: { "x-session-id": "s" } });
    const { updatedAt } = await read(worker, "sessions/s");
    await expect.poll(listed).toMatchObject({ updatedAt });
    gate.open();
    await expect.poll(listed).toMatchObject({ status: "cancelled" });
  });
});

describe("retention", () => {
  async function erasedWhileItsHandlerRuns(run) {
    const worker = await testWorker(
      withTools({ pay: { effect: "write", timeout: 20, run } }, { retention: days(500) }),
    );
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await worker.api(`calls/${callId}/resolve`, { status: "ok" });
    const events = async () => (await inLogOf(callId, dumpTables)).events;
    await expect.poll(events).toEqual([]);
    return { worker, callId };
  }

  test("a result that comes after its call was erased leaves no row and no alarm", async () => {
    const gate = gateOfTest();
    const { callId } = await erasedWhileItsHandlerRuns(gate.pass);
    gate.open();
    await scheduler.wait(100);
    await expect.poll(() => inLogOf(callId, dumpTables)).toMatchObject({ events: [], agenda: [] });
  });

  test("a result that comes after its call was erased does not spoil the next call", async () => {
    const [first, next] = [gateOfTest(), gateOfTest()];
    const { worker } = await erasedWhileItsHandlerRuns(() => (first.waiting ? next : first).pass());
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    first.open();
    await scheduler.wait(100);
    await worker.redeploy();
    expect((await worker.api(`calls/${callId}`)).body).toMatchObject({ status: "unknown" });
  });

  test("a deploy that switches it on also erases the sessions from before", async () => {
    const worker = await testWorker(withTools({}, { model: scriptedModel(["Done."]) }));
    await startRun(worker);
    await expect.poll(() => inSession("s", (storage) => storage.getAlarm())).toBeNull();
    await worker.redeploy({ retention: days(50) });
    await read(worker, "sessions");
    await read(worker, "sessions/s");
    await expect.poll(async () => Object.keys(await dumpSession("s"))).toEqual([]);
  });
});

test("one log that cannot be read does not take the whole inbox with it", async () => {
  const worker = await testWorker(withTools({ ask: { approval: true, run: () => 1 } }));
  for (const session of ["newer", "fine"]) {
    await worker.api("tools/s.ask", {}, { headers: { "x-session-id": session } });
  }
  await expect.poll(() => inboxOf(worker)).toHaveLength(2);
  await inSession("newer", ({ sql }) => {
    sql.exec("UPDATE keys SET value = 99 WHERE key = 'format'");
  });
  await worker.redeploy();
  expect(await read(worker, "calls")).toMatchObject({ calls: [{ sessionId: "fine" }] });
});

test("a crash at any step leaves a listener with the whole answer", async () => {
  await forEachCrash(withTools({}, { model: scriptedModel(["Done."]) }), async (worker) => {
    await startRun(worker);
    const { body } = await worker.api(`${RUN}/events`);
    expect(body.slice(body.lastIndexOf("event: message"))).not.toContain("event: reset");
  });
});

test("a run with many large results keeps only some in memory, and loses none", async () => {
  const wide = Array.from({ length: 100 }, (_, n) => ["s.big", { n }]);
  const model = scriptedModel([wide, "Done."], { contextTokens: 10_000_000, outputTokens: 1000 });
  const big = { run: ({ n }) => String(n).padEnd(99_000, ".") };
  await startRun(await testWorker(withTools({ big }, { model })));
  const results = model.requests[1].messages.slice(2);
  expect(results.map(({ content }) => [Number.parseInt(content, 10), content.length])).toEqual(
    wide.map(([, { n }]) => [n, 99_000]),
  );
  const loaded = ({ sql }) =>
    sql.exec("SELECT total(length(json)) AS n FROM events WHERE type != 'value'").one().n;
  expect(await inSession("s", loaded)).toBeLessThan(4_500_000);
});
