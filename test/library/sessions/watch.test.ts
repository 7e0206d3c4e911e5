import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { sessionLog } from "../../../src/objects/addresses.ts";
import { apiKeys, BASE, bearer, keyOf } from "../auth/fixtures.ts";
import { crash, dumpSession, gateOfTest, parseEvents, withTools } from "../support.ts";

const TOOLS = {
  wire: { effect: "write", approval: true, run: () => "sent" },
  lose: { effect: "write", run: crash },
};

/** Calls the tool that the message names, and otherwise streams two words, with `between` them. */
function options(between = () => {}, more = {}) {
  const model = scriptedModel(async ({ messages, onText }) => {
    const { content } = messages.at(-1);
    if (content in TOOLS) return [[`s.${content}`]];
    onText("Well ");
    await between(onText);
    onText("then.");
    return "Well then.";
  });
  return withTools(TOOLS, { model, ...more });
}

const say = async (worker, input, { key, ...extra } = {}) =>
  (await worker.api("sessions/s/runs", { agent: "a", input, runId: input, ...extra }, { key }))
    .body;

const soFar = async (worker, headers) =>
  parseEvents((await worker.api("sessions/s/events?until=idle", undefined, { headers })).body);

/** Collects what `session.watch()` gives, until the test ends. */
function watch(client, options) {
  const stop = new AbortController();
  const events = [];
  const ended = (async () => {
    for await (const event of client.session("s").watch({ ...options, signal: stop.signal })) {
      events.push(event);
    }
  })();
  const settled = ended.catch(() => {});
  const close = () => {
    stop.abort();
    return settled;
  };
  onTestFinished(close);
  return { events, ended, close, told: () => events.map(describe) };
}

/** One raw connection, which nothing reconnects. */
async function listen(worker, { key = worker.key, query = "?from=now" } = {}) {
  const response = await worker.fetch(`${BASE}/sessions/s/events${query}`, {
    headers: bearer(key),
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const heard = { text: "", hasEnded: false, close: () => reader.cancel() };
  (async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read())
      heard.text += next.value;
    heard.hasEnded = true;
  })();
  onTestFinished(heard.close);
  return heard;
}

function describe({ type, runId, run, call, delta, input }) {
  return [runId, type, run?.status ?? call?.status ?? delta ?? input].filter(Boolean).join(" ");
}

const stubOf = (owner = "admin") => env.SESSIONS.getByName(sessionLog(owner, "s"));
const sockets = (owner) =>
  expect.poll(() => runInDurableObject(stubOf(owner), (_, ctx) => ctx.getWebSockets().length));

const answer = (runId) => [`${runId} text Well `, `${runId} text then.`, `${runId} message`];

test("a watcher follows runs, waits, decisions, direct calls, a reset and the deletion", async () => {
  const worker = await testWorker(options());
  const { client } = worker;
  expect((await worker.api("sessions/s/events")).status).toBe(404);
  const [callId] = (await say(worker, "wire")).waitingOn;
  const before = JSON.stringify(await dumpSession("s"));
  expect(before).not.toContain("journal");

  const { events, ended, told } = watch(client);
  await expect.poll(told).toContain("wire run waiting");
  await say(worker, "next", { ifBusy: "queue" });
  await say(worker, "news?", { ifBusy: "steer" });
  await client.approve(callId);
  await expect.poll(told).toContain("next run completed");
  const direct = await client.tryCall("s.wire", {}, { sessionId: "s" });
  await client.reject(direct.callId, { reason: "Private." });
  const [lost] = (await say(worker, "lose")).waitingOn;
  await client.session("s").reset();
  await client.resolve(lost, { status: "ok" });
  await expect.poll(told).toContain("lose call ok");

  // Any event can be resumed from, and a newcomer begins after the reset.
  for (const [index, { id }] of events.entries()) {
    expect(await soFar(worker, { "last-event-id": `${id}` })).toEqual(events.slice(index + 1));
  }
  expect((await soFar(worker)).map(describe)).toEqual(["session", "lose call ok"]);
  await client.session("s").delete();
  await ended;
  expect(told()).toEqual([
    "session",
    ...[
      "wire run running",
      "wire input wire",
      "wire message",
      "wire call pending",
      "wire run waiting",
    ],
    "next run queued",
    ...["wire run running", "wire input news?", ...answer("wire"), "wire run waiting"],
    ...["wire call running", "wire call ok", ...answer("wire"), "wire run completed"],
    ...["next run running", "next input next", ...answer("next"), "next run completed"],
    ...["call pending", "call error"],
    ...[
      "lose run running",
      "lose input lose",
      "lose message",
      "lose call unknown",
      "lose run waiting",
    ],
    ...["lose run cancelled", "session_reset", "lose call ok", "session_deleted"],
  ]);
  expect(JSON.stringify(events)).not.toContain("Private.");

  // Whoever was away learns of the deletion, also if the name is in use again.
  const after = events[3].id;
  const missed = () => Array.fromAsync(client.session("s").watch({ after }), describe);
  expect(await missed()).toEqual(["session_deleted"]);
  await say(worker, "again");
  expect(await missed()).toEqual(["session_deleted"]);
});

test("text comes as it is written, once, among other jobs' events and past a row's worth", async () => {
  const gate = gateOfTest();
  const flood = async (onText) => {
    await gate.pass();
    for (let n = 0; n < 1500; n++) onText("x".repeat(5));
  };
  const worker = await testWorker(options(flood));
  await say(worker, "one", { mode: "background" });
  await gate.reached();
  const { events, told } = watch(worker.client);
  await expect.poll(told).toContain("one text Well ");
  await worker.client.tryCall("s.wire", {}, { sessionId: "s" });
  gate.open();
  await expect.poll(told).toContain("one run completed");
  expect(told().indexOf("call pending")).toBe(told().indexOf("one text Well ") + 1);
  const text = events.flatMap(({ delta }) => delta ?? []).join("");
  expect(text).toBe(`Well ${"x".repeat(7500)}then.Well then.`);
  expect(events.slice(1)).toEqual((await soFar(worker)).slice(1));
  const middle = { "last-event-id": `${events[1200].id}` };
  expect(await soFar(worker, middle)).toEqual(events.slice(1201));
});

test("with a crash at any step, a watcher misses nothing and is told nothing twice", async () => {
  const crashes = await forEachCrash(options(), async (worker) => {
    await worker.client.tryCall("s.wire", {}, { sessionId: "s" });
    const { events, told, close } = watch(worker.client);
    await expect.poll(told).toContain("call pending");
    await say(worker, "one");
    await expect.poll(told).toContain("one run completed");
    await close();
    const ids = events.map(({ id }) => id);
    expect(ids).toEqual([...new Set(ids)].sort((a, b) => a - b));
    const isKept = ({ type }) => type !== "text" && type !== "session";
    expect(events.filter(isKept)).toEqual((await soFar(worker)).filter(isKept));
    const sinceReset = events.slice(events.findLastIndex(({ type }) => type === "reset") + 1);
    expect(sinceReset.flatMap(({ delta }) => delta ?? []).join("")).toBe("Well then.");
  });
  expect(crashes).toBeGreaterThan(15);
});

test("the object is evicted while 100 listeners are idle, and each gets the next event", async () => {
  const worker = await testWorker(options());
  const [callId] = (await say(worker, "wire")).waitingOn;
  const listeners = await Promise.all(Array.from({ length: 100 }, () => listen(worker)));
  await sockets().toBe(100);
  await runInDurableObject(stubOf(), (object) => {
    object.isTheFirst = true;
  });
  // This waits for every request to the object to end, so an open stream would make it fail.
  await evictDurableObject(stubOf(), { webSockets: "hibernate" });
  const woken = (object, ctx) => [object.isTheFirst, ctx.getWebSockets().length];
  expect(await runInDurableObject(stubOf(), woken)).toEqual([undefined, 100]);

  await worker.client.approve(callId);
  const expected = [
    "session",
    "wire call running",
    "wire call ok",
    ...answer("wire"),
    "wire run completed",
  ];
  for (const heard of listeners) {
    await expect.poll(() => parseEvents(heard.text).map(describe)).toEqual(expected);
  }
  await sockets().toBe(100);
  await Promise.all(listeners.map(({ close }) => close()));
  await sockets().toBe(0);
});

test("a stream outlasts a deploy, unless that withdraws, replaces or narrows its key", async () => {
  const grants = ["run:a", "audit"];
  const keys = { kept: grants, gone: grants, narrowed: grants, replaced: grants };
  const worker = await testWorker(options(undefined, { env: { API_KEYS: apiKeys(keys) } }));
  await say(worker, "one");
  const query = "?from=now&owner=admin";
  const [kept, ...others] = await Promise.all(
    Object.keys(keys).map((id) => listen(worker, { key: keyOf(id), query })),
  );
  await sockets().toBe(4);
  const API_KEYS = apiKeys({ kept: grants, narrowed: ["run:a"], other: grants });
  await worker.redeploy({ env: { API_KEYS: API_KEYS.replace('"other"', '"replaced"') } });
  await say(worker, "two");
  await expect.poll(() => kept.text).toContain('"completed","text":"Well then."');
  await expect.poll(() => others.map(({ hasEnded }) => hasEnded)).toEqual([true, true, true]);
  for (const { text } of others) expect(parseEvents(text).map(describe)).toEqual(["session"]);
  expect(kept.hasEnded).toBe(false);
});

test("a watcher whose key was deleted is told nothing more, and gets 401", async () => {
  const worker = await testWorker(options());
  const { client, key } = await worker.as({ id: "ann", grants: ["audit"] });
  await say(worker, "one");
  const heard = await listen(worker, { key, query: "?from=now&owner=admin" });
  const watcher = { session: (id) => client.session(id, { owner: "admin" }) };
  const { ended, told } = watch(watcher, { after: "now" });
  await sockets().toBe(2);
  await worker.api("keys/ann", undefined, { method: "DELETE" });
  await say(worker, "two");
  await expect(ended).rejects.toMatchObject({ status: 401 });
  await expect.poll(() => heard.hasEnded).toBe(true);
  expect([told(), parseEvents(heard.text).map(describe)]).toEqual([["session"], ["session"]]);
});

test("an idle listener is cut off when its sign-in ends", async () => {
  let isSignedIn = true;
  const auth = () => isSignedIn && { id: "ann", grants: ["run:a"] };
  const worker = await testWorker(options(undefined, { auth }));
  await say(worker, "one", { key: "cookie" });
  const timers = vi.spyOn(globalThis, "setInterval");
  onTestFinished(() => timers.mockRestore());
  const heard = await listen(worker, { key: "cookie" });
  const [recheck] = timers.mock.calls.find(([, ms]) => ms === 10_000);
  await recheck();
  await say(worker, "two", { key: "cookie" });
  await expect.poll(() => heard.text).toContain('"runId":"two"');
  await sockets("custom:ann").toBe(1);

  isSignedIn = false;
  await recheck();
  await expect.poll(() => heard.hasEnded).toBe(true);
  await sockets("custom:ann").toBe(0);
});

test("the ID of a run's event is refused, and not taken for that of a deleted session", async () => {
  const worker = await testWorker(options());
  await say(worker, "Hi");
  await expect(worker.client.session("s").watch({ after: 3 }).next()).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining("a session's event"),
  });
});
