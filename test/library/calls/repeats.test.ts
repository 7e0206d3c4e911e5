import { ToolError } from "toolpost";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { callerLogs } from "../../../src/objects/addresses.ts";
import { SessionObject } from "../../../src/sessions/object.ts";
import { apiKeys, keyOf, mcp } from "../auth/fixtures.ts";
import { crash, dumpTables, gateOfTest, inLog, read, withTools } from "../support.ts";

const INPUT = { id: "A-1" };
const input = z.object({ id: z.string().toUpperCase(), cents: z.int().default(5) });

/** The model makes the calls that the user's message lists, and then says what came of them. */
const obedient = () =>
  scriptedModel(({ messages }) => {
    const last = messages.at(-1);
    if (last.role === "tool") return last.content;
    const text = typeof last.content === "string" ? last.content : last.content.at(-1).text;
    return JSON.parse(text.split("\n").at(-1)).map((given) => ["s.pay", given]);
  });

const optionsFor = (pay, options) =>
  withTools({ pay: { effect: "write", input, ...pay } }, { model: obedient(), ...options });
const start = (pay, options) => testWorker(optionsFor(pay, options));

const pay = (worker, headers, given = INPUT) => worker.api("tools/s.pay", given, { headers });
const run = async (worker, session, ...inputs) =>
  (await worker.api(`sessions/${session}/runs`, { agent: "a", input: JSON.stringify(inputs) }))
    .body;
const batch = async (worker, count, headers) => {
  const calls = Array.from({ length: count }, (_, id) => ({
    jsonrpc: "2.0",
    id,
    method: "s.pay",
    params: INPUT,
  }));
  return (await worker.api("execute", calls, { headers })).body;
};
const chat = { model: "a", messages: [{ role: "user", content: JSON.stringify([INPUT]) }] };

function nextName(worker) {
  worker.names = (worker.names ?? 0) + 1;
  return `name-${worker.names}`;
}

/** Every way to ask for the payment that does not say "a new one on purpose". Each gives its answer. */
const WAYS = {
  HTTP: async (worker) => (await pay(worker)).body,
  "HTTP in a session": async (worker) => (await pay(worker, { "x-session-id": "d" })).body,
  "JSON-RPC": (worker) => batch(worker, 1),
  MCP: (worker) => mcp(worker, worker.key, "tools/call", { name: "s_pay", arguments: INPUT }),
  "the client": (worker) => worker.client.tryCall("s.pay", INPUT),
  "the client's toolset": async (worker) => (await worker.client.toolset())[0].execute(INPUT),
  "a run": (worker) => run(worker, nextName(worker), INPUT),
  "a run with a key": async (worker) => {
    const headers = { "idempotency-key": nextName(worker) };
    return (await worker.api("runs", { agent: "a", input: JSON.stringify([INPUT]) }, { headers }))
      .body;
  },
  "a chat": async (worker) => (await worker.api("chat/completions", chat)).body,
};
const WITH_KEY = (worker) => pay(worker, { "idempotency-key": "first" });

async function storedClaims() {
  const dumps = await Promise.all(callerLogs("admin").map((log) => inLog(log, dumpTables)));
  return dumps.flatMap(({ keys = [] }) => keys).filter(([key]) => key.startsWith("claim:"));
}

describe("while a change is unknown", () => {
  test.each([...Object.entries(WAYS), ["a key", WITH_KEY]])(
    "from %s, every way of asking again names it, and makes nothing",
    async (_, first) => {
      const handler = vi.fn(crash);
      const worker = await start({ run: handler });
      await first(worker);
      const { callId } = handler.mock.calls[0][1];
      for (const [way, again] of Object.entries(WAYS)) {
        expect(JSON.stringify(await again(worker)), way).toContain(callId);
      }
      expect(handler).toHaveBeenCalledOnce();
    },
  );

  test("cancelling its run and asking again ends the repeat as already_open, and the run goes on", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ run: handler });
    const first = await run(worker, "s", INPUT);
    await worker.api(`sessions/s/runs/${first.runId}/cancel`, {});
    expect(await run(worker, "s", INPUT)).toMatchObject({
      status: "completed",
      text: expect.stringMatching(new RegExp(`already_open.*${first.waitingOn[0]}`)),
    });
    expect(handler).toHaveBeenCalledOnce();
  });

  test("a direct repeat gets the first call and is not listed", async () => {
    const worker = await start({ run: crash });
    const first = await pay(worker);
    const repeat = await pay(worker, { "x-session-id": "d" });
    expect([repeat.status, repeat.body]).toEqual([424, first.body]);
    expect((await read(worker, "sessions/d/calls")).calls).toEqual([]);
  });

  test("its repeat is answered even if the two do not fit in memory together", async () => {
    const given = { rows: Array.from({ length: 240_000 }, (_, n) => ({ n: n % 10, s: 1 })) };
    const worker = await start({ input: undefined, run: crash });
    const first = await pay(worker, {}, given);
    expect(await pay(worker, {}, given)).toMatchObject({
      status: 424,
      body: { callId: first.body.callId },
    });
  });

  test("an idempotent change counts too", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ effect: "idempotent", run: handler });
    const { callId } = (await WITH_KEY(worker)).body;
    expect((await pay(worker)).body.callId).toBe(callId);
    expect(new Set(handler.mock.calls.map(([, ctx]) => ctx.callId))).toEqual(new Set([callId]));
  });

  test("inputs are compared as the schema parses them", async () => {
    const worker = await start({ run: crash });
    const idOf = async (given) => (await pay(worker, {}, given)).body.callId;
    const first = await idOf({ id: "A-1" });
    expect([await idOf({ id: "a-1" }), await idOf({ cents: 5, id: "A-1" })]).toEqual([
      first,
      first,
    ]);
    expect(await idOf({ id: "A-1", cents: 6 })).not.toBe(first);
  });

  test.each([
    ["adds something new each time", (given) => ({ ...given, nonce: crypto.randomUUID() })],
    ["gives what JSON cannot show", ({ id }) => new Map([[id, 1n]])],
  ])("a schema that %s still tells repeats from other calls", async (_, transform) => {
    const worker = await start({ input: input.transform(transform), run: crash });
    const idOf = async (id) => (await pay(worker, {}, { id })).body.callId;
    const first = await idOf("A");
    expect(await idOf("A")).toBe(first);
    expect(await idOf("B")).not.toBe(first);
  });

  test("repeatKey stands in for the input, but not for the owner", async () => {
    const env = { API_KEYS: apiKeys({ other: ["call:*"] }) };
    const worker = await start({ run: crash, repeatKey: ({ id }) => id }, { env });
    const first = (await pay(worker)).body.callId;
    expect((await pay(worker, {}, { id: "a-1", cents: 9 })).body.callId).toBe(first);
    expect((await pay(worker, {}, { id: "A-2" })).body.callId).not.toBe(first);
    const others = await worker.api("tools/s.pay", INPUT, { key: keyOf("other") });
    expect([others.status, others.body.callId === first]).toEqual([424, false]);
  });

  test.each([crash, () => undefined])(
    "a repeatKey that fails stops the call",
    async (repeatKey) => {
      const handler = vi.fn();
      const { body } = await pay(await start({ run: handler, repeatKey }));
      expect([body.error.code, handler.mock.calls]).toEqual(["blocked", []]);
    },
  );

  test("a deploy that adds repeatKey still finds it", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ run: handler });
    const [first] = (await run(worker, "s", INPUT)).waitingOn;
    await expect.poll(async () => (await read(worker, "calls")).calls).toHaveLength(1);
    await worker.redeploy(optionsFor({ run: handler, repeatKey: ({ id }) => id }));
    expect((await pay(worker, {}, { id: "A-1", cents: 7 })).body.callId).toBe(first);
  });

  test("a new key that the caller chose makes a new call on purpose", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ run: handler });
    await pay(worker);
    await worker.client.tryCall("s.pay", INPUT, { idempotencyKey: "mine" });
    expect(handler).toHaveBeenCalledTimes(2);
  });

  test("once it is settled, the same can be made again, and no claim is left", async () => {
    const worker = await start({ run: vi.fn(() => "paid").mockImplementationOnce(crash) });
    const { callId } = (await pay(worker)).body;
    expect(await storedClaims()).not.toEqual([]);
    await worker.api(`calls/${callId}/resolve`, { status: "error" });
    expect((await run(worker, "s", INPUT)).text).toBe("paid");
    await expect.poll(storedClaims).toEqual([]);
  });

  test("an identical call that was approved meanwhile is not made", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ approval: true, run: handler });
    const [a, b] = [await run(worker, "a", INPUT), await run(worker, "b", INPUT)].map(
      (one) => one.waitingOn[0],
    );
    expect((await worker.api(`calls/${a}/approve`, {})).body.status).toBe("unknown");
    expect((await worker.api(`calls/${b}/approve`, {})).body).toMatchObject({
      input: INPUT,
      error: { code: "already_open", callId: a },
    });
    expect(handler).toHaveBeenCalledOnce();
  });

  test("nor is one that an approver edited into it", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ approval: ({ cents }) => cents > 100, run: handler });
    const lost = (await pay(worker)).body.callId;
    const large = (await pay(worker, {}, { ...INPUT, cents: 500 })).body.callId;
    expect((await worker.api(`calls/${large}/approve`, { input: INPUT })).body.error.callId).toBe(
      lost,
    );
    expect(handler).toHaveBeenCalledOnce();
  });
});

describe("while a change is running", () => {
  test.each([
    ["unknown", crash, 1],
    ["ok", () => "paid", 4],
    ["an error", () => Promise.reject(new ToolError("Declined.")), 4],
  ])("others wait for it, and when it is %s count by that", async (_, ending, made) => {
    const gate = gateOfTest();
    const handler = vi.fn(() => gate.pass().then(ending));
    const worker = await start({ run: handler });
    const first = run(worker, "a", INPUT);
    await gate.reached();
    const others = [run(worker, "b", INPUT), pay(worker), pay(worker, { "x-session-id": "d" })];
    await expect.poll(async () => (await storedClaims()).length).toBeGreaterThan(4);
    expect(handler).toHaveBeenCalledOnce();
    gate.open();
    await Promise.all([first, ...others]);
    expect(handler).toHaveBeenCalledTimes(made);
  });

  test("identical calls that the client starts together are all made, one after the other", async () => {
    let [running, most] = [0, 0];
    const handler = vi.fn(async () => {
      most = Math.max(most, ++running);
      await scheduler.wait(10);
      running--;
    });
    const { client } = await start({ run: handler });
    await Promise.all(Array.from({ length: 8 }, () => client.call("s.pay", INPUT)));
    expect([handler.mock.calls.length, most]).toEqual([8, 1]);
  });
});

test("identical reads that need no approval overlap", async () => {
  const gate = gateOfTest();
  const worker = await start({ effect: "read", approval: () => false, run: () => gate.pass() });
  for (const session of "ab") void pay(worker, { "x-session-id": session });
  await expect.poll(() => gate.waiting).toBe(2);
});

describe("while a change is pending", () => {
  test("identical ones that are approved together are all made", async () => {
    const handler = vi.fn();
    const worker = await start({ approval: true, run: handler });
    const held = await Promise.all([..."abc"].map((id) => pay(worker, { "x-session-id": id })));
    await Promise.all(held.map(({ body }) => worker.api(`calls/${body.callId}/approve`, {})));
    expect(handler).toHaveBeenCalledTimes(3);
  });

  test("an input as it was sent does not repeat another as it was parsed", async () => {
    const input = z.object({ amount: z.number().transform((dollars) => dollars * 100) });
    const worker = await start({ input, approval: true, run: vi.fn() });
    const five = await pay(worker, {}, { amount: 5 });
    expect((await pay(worker, {}, { amount: 500 })).body.callId).not.toBe(five.body.callId);
  });

  test("those of many other sessions cost a new one no more than one would", async () => {
    const worker = await start({ approval: true, run: crash });
    const payIn = async (session) => (await pay(worker, { "x-session-id": `s${session}` })).body;
    const invoke = vi.spyOn(SessionObject.prototype, "invoke");
    const ids = [];
    for (let session = 0; session < 8; session++) ids.push((await payIn(session)).callId);
    const watches = invoke.mock.calls.filter((request) => request.includes("watchCall"));
    invoke.mockRestore();
    // Each looks at the one before it, once for the input as sent and once as parsed.
    expect(
      watches.filter((request) => request.some((part) => ids.includes(part?.callId))),
    ).toHaveLength(7 * 2);
    expect((await payIn(2)).callId).toBe(ids[2]);

    await worker.client.approve(ids[3]);
    expect((await payIn("new")).callId).toBe(ids[3]);
    await worker.client.resolve(ids[3], { status: "error" });
    for (const id of ids.toSpliced(3, 1)) await worker.client.reject(id);
    await expect.poll(storedClaims).toEqual([]);
  });

  test("it stops an identical one in its session, or among calls without one, and no other", async () => {
    const worker = await start({ approval: true, run: () => 1 });
    const idIn = async (session) =>
      (await pay(worker, session && { "x-session-id": session })).body.callId;
    const outside = (await WITH_KEY(worker)).body.callId;
    const inA = await idIn("a");
    expect([await idIn(), await idIn("a")]).toEqual([outside, inA]);
    expect((await worker.client.tryCall("s.pay", INPUT)).callId).toBe(outside);
    expect((await run(worker, "a", INPUT)).text).toContain(inA);
    expect(new Set([outside, inA, await idIn("b")]).size).toBe(3);
  });
});

describe("identical calls in one batch or turn", () => {
  test("are distinct from each other, even after the first is unknown", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ run: handler }, { limits: { concurrency: 1 } });
    await batch(worker, 2);
    await run(worker, "s", { id: "B" }, { id: "B" });
    expect(handler).toHaveBeenCalledTimes(4);
  });

  test("are all stopped by an earlier open call", async () => {
    const handler = vi.fn(crash);
    const worker = await start({ run: handler });
    const { callId } = (await pay(worker)).body;
    expect((await batch(worker, 3)).map(({ error }) => error.data.callId)).toEqual(
      Array(3).fill(callId),
    );
    expect((await run(worker, "s", INPUT, INPUT)).status).toBe("completed");
    expect(handler).toHaveBeenCalledOnce();
  });
});

describe("a write that succeeds after its caller has gone", () => {
  /** Sends a request. `leave` closes its connection. */
  function send(worker, headers, path = "tools/s.pay", body = INPUT) {
    const connection = new AbortController();
    const answer = worker.fetch(`/agents/api/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${worker.key}`, ...headers },
      body: JSON.stringify(body),
      signal: connection.signal,
    });
    const leave = () => {
      connection.abort();
      return scheduler.wait(100);
    };
    return { answer, leave };
  }

  async function abandoned(headers) {
    const gate = gateOfTest();
    const handler = vi.fn(() => gate.pass().then(() => ({ receipt: 7 })));
    const worker = await start({ run: handler });
    const { answer, leave } = send(worker, headers);
    await gate.reached();
    await leave();
    gate.open();
    return { worker, handler, first: await (await answer).json() };
  }

  test("is reported to the next identical call, and the one after that is new", async () => {
    const { worker, handler, first } = await abandoned();
    await worker.redeploy();
    expect(await pay(worker, { "x-session-id": "d" })).toMatchObject({
      status: 409,
      body: { error: { code: "already_made", callId: first.callId, call: first } },
    });
    expect(handler).toHaveBeenCalledOnce();
    expect((await pay(worker)).status).toBe(200);
    await expect.poll(storedClaims).toEqual([]);
  });

  test.each(["MCP", "a run", "the client's toolset"])("is reported over %s", async (way) => {
    const { worker, handler } = await abandoned();
    expect(JSON.stringify(await WAYS[way](worker))).toMatch(/already_made.*The change was made/);
    expect(handler).toHaveBeenCalledOnce();
  });

  test("is not reported once a retry has had its answer", async () => {
    const headers = { "idempotency-key": "retry:1" };
    const { worker, first } = await abandoned(headers);
    expect((await pay(worker, headers)).body).toEqual(first);
    expect((await pay(worker)).status).toBe(200);
  });

  test("is still reported after a retry has given up too", async () => {
    const gate = gateOfTest();
    const handler = vi.fn(() => gate.pass());
    const worker = await start({ run: handler });
    const first = send(worker, { "idempotency-key": "retry:1" });
    await gate.reached();
    await first.leave();
    const second = send(worker, { "idempotency-key": "retry:2" });
    await second.leave();
    gate.open();
    await Promise.all([first.answer, second.answer]);
    expect((await pay(worker, { "idempotency-key": "retry:3" })).status).toBe(409);
    expect(handler).toHaveBeenCalledOnce();
  });

  test("is reported wherever the log of the repeat crashes", async () => {
    let leave;
    let made;
    await forEachCrash(
      optionsFor({ run: () => leave().then(() => ++made) }),
      async (worker, when) => {
        const first = send(worker);
        [leave, made] = [first.leave, 0];
        const { status } = await (await first.answer).json();
        await pay(worker, { "x-session-id": "d" });
        if (status === "ok") expect(made, when).toBe(1);
      },
    );
  }, 60_000);

  test("includes one of a batch that had ended before its caller went", async () => {
    const gate = gateOfTest();
    const made = [];
    const worker = await start({
      async run({ id }) {
        if (id === "SLOW") await gate.pass();
        made.push(id);
      },
    });
    const calls = ["QUICK", "SLOW"].map((id) => ({
      jsonrpc: "2.0",
      id,
      method: "s.pay",
      params: { id },
    }));
    const first = send(worker, {}, "execute", calls);
    await gate.reached();
    await expect.poll(() => made).toEqual(["QUICK"]);
    await scheduler.wait(100);
    await first.leave();
    gate.open();
    await first.answer;
    await worker.api("execute", calls);
    expect(made).toEqual(["QUICK", "SLOW"]);
  });

  test("is forgotten after ten minutes", async () => {
    const { worker } = await abandoned();
    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 601_000);
    const { status } = await pay(worker).finally(() => clock.mockRestore());
    expect(status).toBe(200);
  });
});

describe("a run that is asked for twice", () => {
  test.each(["runs", "sessions/s/runs"])(
    "at %s with an Idempotency-Key is one run",
    async (path) => {
      const handler = vi.fn(() => "paid");
      const { api } = await start({ run: handler });
      const ask = (body) =>
        api(
          path,
          { agent: "a", input: '[{"id":"x"}]', ...body },
          { headers: { "idempotency-key": "k" } },
        );
      expect((await ask()).body).toEqual((await ask()).body);
      expect((await ask({ input: "[]" })).body.error.code).toBe("idempotency_conflict");
      expect(handler).toHaveBeenCalledOnce();
    },
  );

  test("from new sessions of the client is the run that POST runs gives", async () => {
    const handler = vi.fn(() => "paid");
    const { api, client } = await start({ run: handler });
    const request = { agent: "a", input: JSON.stringify([INPUT]), runId: "é-1" };
    const session = client.session();
    const first = await session.run(request);
    expect(session.id).toBe(first.sessionId);
    expect([await client.session().run(request), (await api("runs", request)).body]).toEqual([
      first,
      first,
    ]);
    expect(handler).toHaveBeenCalledOnce();
  });

  test("with another agent, or a chat key with other messages, gets 422", async () => {
    const options = optionsFor({ run: () => "paid" });
    const { api } = await testWorker({
      ...options,
      agents: [options.agents[0], { ...options.agents[0], name: "b" }],
    });
    const request = { input: JSON.stringify([INPUT]), runId: "r" };
    await api("runs", { ...request, agent: "a" });
    expect((await api("runs", { ...request, agent: "b" })).status).toBe(422);
    const headers = { "idempotency-key": "k" };
    await api("chat/completions", chat, { headers });
    const earlier = [
      { role: "user", content: "Hi." },
      { role: "assistant", content: "Hello." },
    ];
    const other = { ...chat, messages: [...earlier, ...chat.messages] };
    expect((await api("chat/completions", other, { headers })).status).toBe(422);
  });
});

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
