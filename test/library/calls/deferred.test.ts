import { later, ToolError } from "toolpost";
import { checkTool, scriptedModel, testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import {
  crash,
  gateOfTest,
  inboxOf,
  inLogOf,
  outside,
  parseEvents,
  RUN,
  read,
  startRun,
  statusOf,
  withTools,
} from "../support.ts";

/** A Worker whose tool `s.render` is deferred. `urls` has the callback address of each start. */
async function renderer({ run, ...fields } = {}, options = {}) {
  const urls = [];
  const render = {
    effect: "write",
    output: z.object({ url: z.string() }),
    deferred: {},
    run(input, ctx) {
      urls.push(ctx.callbackUrl);
      return run ? run(input, ctx) : later({ job: 7 });
    },
    ...fields,
  };
  const model = scriptedModel([[["s.render"]], ({ messages }) => messages.at(-1).content]);
  const worker = await testWorker(withTools({ render }, { model, ...options }));
  async function send(body, url = urls[0], headers = {}) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const response = await worker.fetch(url, { method: "POST", body: text, headers });
    return [response.status, await response.json()];
  }
  const start = async () => (await worker.api("tools/s.render", {})).body;
  const look = ({ callId }) => read(worker, `calls/${callId}`);
  return { worker, urls, model, send, start, look };
}

const DONE = { url: "https://cdn.test/7" };

test("a call waits through a deploy, is not started again, and ends with its callback's body", async () => {
  const afterToolCall = ({ output }) => ({ output: { url: `${output.url}?signed` } });
  const { worker, urls, send, start, look } = await renderer({}, { hooks: { afterToolCall } });
  const { status, body: call } = await worker.api("tools/s.render", {});
  expect([status, call.status]).toEqual([202, "deferred"]);
  await expect.poll(() => inboxOf(worker, "?status=deferred")).toHaveLength(1);
  expect(await inboxOf(worker)).toEqual([]);
  const { expiresAt } = await look(call);
  await expect
    .poll(() => inLogOf(call.callId, (storage) => storage.getAlarm()))
    .toBe(Date.parse(expiresAt));

  await worker.redeploy();
  expect((await start()).callId).toBe(call.callId);
  expect(await send(DONE)).toEqual([200, { status: "ok" }]);
  expect(await send({ url: "another" })).toEqual([200, { status: "ok" }]);
  expect(await look(call)).toMatchObject({
    output: { url: `${DONE.url}?signed` },
    evidence: [{ source: "callback" }],
  });
  expect(urls).toHaveLength(1);
  await expect.poll(() => inboxOf(worker, "?status=deferred")).toEqual([]);
});

test("a run waits for the callback, with the tool's progress among its events", async () => {
  const run = (_, ctx) => {
    ctx.progress({ progress: 1, total: 4, message: "Queued." });
    return later();
  };
  const { worker, send } = await renderer({ run });
  const { status, waitingOn } = await startRun(worker);
  expect(status).toBe("waiting");
  expect((await read(worker, `calls/${waitingOn[0]}`)).progress.message).toBe("Queued.");
  await send(DONE);
  await statusOf(worker, RUN).toBe("completed");
  const events = parseEvents(await read(worker, `${RUN}/events`));
  expect(events.filter(({ type }) => type === "progress")).toMatchObject([
    { callId: waitingOn[0], progress: 1, total: 4 },
  ]);
  expect(events.at(-1).run.text).toBe(JSON.stringify(DONE));
});

test("every wrong address gets the same 404, and a bad body leaves the call waiting", async () => {
  const { worker, urls, send, start, look } = await renderer({}, { limits: { bodyBytes: 1000 } });
  const call = await start();
  const other = (await worker.api("tools/s.render", { n: 2 })).body;
  const [url] = urls;
  const wrong = [
    url.split("?")[0],
    `${url}0`,
    url.replace(call.callId, other.callId),
    url.replace(call.callId, "nothing"),
    url.replace(/call_\w{8}/, "call_00000000"),
  ];
  const refusal = { error: { code: "not_found", message: "There is no such callback address." } };
  for (const address of wrong) expect(await send("{", address)).toEqual([404, refusal]);

  for (const [body, status, cause] of [
    ["{", 400, /not JSON/],
    ["", 400, /empty/],
    [{ url: 7 }, 400, /url.*goes on waiting/s],
    [{ url: "x".repeat(1000) }, 413, /1000 bytes/],
  ]) {
    expect(await send(body)).toMatchObject([
      status,
      { error: { message: expect.stringMatching(cause) } },
    ]);
  }
  expect((await look(call)).status).toBe("deferred");
  expect(await send(`\uFEFF${JSON.stringify(DONE)}\r\n`, `${url}&attempt=2`)).toEqual([
    200,
    { status: "ok" },
  ]);
});

test("a callback with another method is told to use POST", async () => {
  const { worker, urls, start } = await renderer();
  await start();
  for (const method of ["GET", "PUT", "PATCH"]) {
    const { status, headers } = await worker.fetch(urls[0], { method });
    expect([status, headers.get("allow")]).toEqual([405, "POST"]);
  }
});

test("callbacks and wrong addresses are rate limited", async () => {
  const spent = { limit: async () => ({ success: false }) };
  const { worker, urls, send, start } = await renderer();
  await start();
  await worker.redeploy({ env: { SIGN_IN_LIMIT: spent } });
  expect((await send(DONE, `${urls[0]}0`))[0]).toBe(429);
  expect((await send("{"))[0]).toBe(400);
  await worker.redeploy({ env: { RATE_LIMIT: spent } });
  expect((await send(DONE))[0]).toBe(429);
});

test("the address follows publicUrl and basePath", async () => {
  const { urls, start } = await renderer({}, { publicUrl: "https://tools.test/", basePath: "/v2" });
  const { callId } = await start();
  expect(urls[0]).toMatch(
    new RegExp(`^https://tools.test/v2/calls/${callId}/callback\\?secret=\\w{64}$`),
  );
});

test.each([
  ["an output", (url) => ({ url })],
  ["a ToolError", (url) => Promise.reject(new ToolError(`Refused ${encodeURIComponent(url)}`))],
  ["an exception", (url) => Promise.reject(new Error(`Refused ${url}`))],
  ["a callback that echoes it", () => later()],
])("the secret reaches no model, log or caller by way of %s", async (_, leak) => {
  const logs = ["log", "error"].map((level) => vi.spyOn(console, level));
  const run = (_, ctx) => {
    ctx.progress({ progress: 0, message: ctx.callbackUrl });
    return leak(ctx.callbackUrl);
  };
  const { worker, urls, model, send } = await renderer({ run });
  await startRun(worker);
  await send({ url: urls[0] });
  await statusOf(worker, RUN).toBe("completed");
  const { messages } = await read(worker, "sessions/s/messages");
  const paths = [`${RUN}/events`, `${RUN}/trace`, `calls/${messages[2].callId}`];
  const shown = await Promise.all(paths.map((path) => read(worker, path)));
  const all = JSON.stringify([shown, messages, model.requests, logs.map(({ mock }) => mock.calls)]);
  expect(all).toContain("[secret]");
  expect(all).not.toContain(urls[0].slice(-64));
  for (const log of logs) log.mockRestore();
});

test("nor by way of another tool, which reads the job from the service", async () => {
  let webhook;
  const start = (_, { callbackUrl }) => {
    webhook = callbackUrl;
    return later();
  };
  const { client } = await testWorker(
    withTools({
      render: { effect: "write", deferred: {}, run: start },
      job: { run: () => ({ webhook, escaped: encodeURIComponent(webhook) }) },
      refuse: { run: () => Promise.reject(new ToolError(`Cannot reach ${webhook}`)) },
    }),
  );
  await client.tryCall("s.render", {});
  const shown = JSON.stringify([await client.call("s.job"), await client.tryCall("s.refuse")]);
  expect(shown.match(/\[secret\]/g)).toHaveLength(3);
  expect(shown).not.toContain(webhook.slice(-32));
});

const webhook = {
  async onCallback(request, { job, seen = 0 }) {
    if (request.headers.get("x-signature") !== "good") throw new Error("Not signed.");
    const form = await request.formData();
    if (form.get("status") === "failed") throw new ToolError("The scene is too long.");
    return form.get("status") === "done"
      ? { url: `${job}/${seen}` }
      : later({ job, seen: seen + 1 });
  },
};
const SIGNED = { "x-signature": "good", "content-type": "application/x-www-form-urlencoded" };

test("onCallback reads another service's webhooks, one at a time and each with the latest state", async () => {
  const { urls, send, start, look } = await renderer({ deferred: webhook });
  const call = await start();
  expect((await send("status=done"))[0]).toBe(400);
  const answers = await Promise.all([1, 2, 3].map(() => send("status=working", urls[0], SIGNED)));
  expect(answers).toEqual(Array(3).fill([200, { status: "deferred" }]));
  await send("status=done", urls[0], SIGNED);
  expect((await look(call)).output).toEqual({ url: "7/3" });

  const failing = await start();
  await send("status=failed", urls[1], SIGNED);
  expect((await look(failing)).error.message).toBe("The scene is too long.");
});

test.each([
  ["a plain callback", {}, DONE, DONE],
  ["a webhook", webhook, "status=done", { url: "7/0" }],
])("%s may come before run returns", async (_, deferred, body, output) => {
  const gate = gateOfTest();
  const run = () => gate.pass().then(() => later({ job: 7 }));
  const { urls, send, start, look } = await renderer({ deferred, run });
  const starting = start();
  await gate.reached();
  expect((await send(body, urls[0], SIGNED))[0]).toBe(200);
  gate.open();
  const call = await starting;
  await expect.poll(() => look(call)).toMatchObject({ status: "ok", output });
});

test.each([
  ["write", "unknown", "ok"],
  ["read", "error", "error"],
])(
  "after its timeout a %s is %s, and after a late callback %s",
  async (effect, status, afterwards) => {
    const { send, start, look } = await renderer({ effect, deferred: { timeoutMs: 20 } });
    const call = await start();
    await expect.poll(() => look(call)).toMatchObject({ status, error: { code: "timeout" } });
    expect(await send(DONE)).toEqual([200, { status: afterwards }]);
    expect((await look(call)).evidence).toMatchObject([{ source: "callback", status: "ok" }]);
  },
);

test("a webhook that came early is read again if that failed, but not for ever", async () => {
  const gate = gateOfTest();
  const reads = { junk: 0, done: 0 };
  async function onCallback(request) {
    const body = await request.text();
    return ++reads[body] === 6 && body === "done" ? DONE : crash();
  }
  const run = () => gate.pass().then(() => later());
  const limits = { reconcileDelayMs: 1 };
  const { send, start, look } = await renderer({ deferred: { onCallback }, run }, { limits });
  const starting = start();
  await gate.reached();
  for (const body of ["junk", "done"]) await send(body);
  gate.open();
  const call = await starting;
  await expect.poll(() => look(call)).toMatchObject({ status: "ok", output: DONE });
  expect(reads).toEqual({ junk: 6, done: 6 });
});

test("a call whose states outgrow their limit stops waiting, and can still be settled", async () => {
  const onCallback = async (request, { n = 0 }) =>
    (await request.text()) === "done" ? DONE : later({ n: n + 1, log: "x".repeat(99_000) });
  const { send, start, look } = await renderer({ deferred: { onCallback } });
  const call = await start();
  for (let n = 0; n < 20; n++) expect(await send("more")).toEqual([200, { status: "deferred" }]);
  await send("more");
  expect(await look(call)).toMatchObject({ status: "unknown", error: { code: "too_large" } });
  expect(await send("done")).toEqual([200, { status: "ok" }]);
});

test("a cancel is answered with what the tool's cancel found", async () => {
  const cancel = () => scheduler.wait(5).then(() => ({ status: "never" }));
  const { worker, start } = await renderer({ deferred: { cancel } });
  expect((await worker.client.cancel((await start()).callId)).error.code).toBe("not_applied");
});

test("a callback settles a change whose start gave no answer", async () => {
  const { send, start } = await renderer({ run: crash });
  expect((await start()).status).toBe("unknown");
  expect(await send(DONE)).toEqual([200, { status: "ok" }]);
});

test("poll is asked until it has the output, through its own failures, and stores only what is new", async () => {
  const states = [];
  const poll = (state) => {
    const asked = states.push(state);
    if (asked === 2) return crash();
    return asked < 6 ? later({ job: 8 }) : DONE;
  };
  const { start, look } = await renderer({ deferred: { poll, pollMs: 20 } });
  const began = Date.now();
  const call = await start();
  await expect.poll(() => look(call)).toMatchObject({ status: "ok", output: DONE });
  expect(Date.now() - began).toBeGreaterThanOrEqual(120);
  expect(states.map(({ job }) => job)).toEqual([7, 8, 8, 8, 8, 8]);
  const stored = ({ sql }) =>
    sql.exec("SELECT 1 FROM events WHERE type = 'call.deferred'").toArray();
  expect(await inLogOf(call.callId, stored)).toHaveLength(2);
});

test("a slow poll keeps its pace beside a quick one, and is asked once more before its timeout", async () => {
  let slow = 0;
  const deferred = (poll, fields) => ({ deferred: { poll, ...fields }, run: () => later() });
  const tools = {
    quick: deferred(() => later(), { pollMs: 10, timeoutMs: 200 }),
    slow: deferred(() => ++slow, { pollMs: 60_000, timeoutMs: 300 }),
  };
  const model = scriptedModel([[["s.quick"], ["s.slow"]], "Done."]);
  const worker = await testWorker(withTools(tools, { model }));
  const began = Date.now();
  await startRun(worker);
  await expect.poll(() => slow).toBe(1);
  expect(Date.now() - began).toBeGreaterThanOrEqual(300);
  await statusOf(worker, RUN).toBe("completed");
  expect(model.requests[1].messages.at(-1).content).toBe("1");
});

test.each([
  [undefined, "unknown"],
  [{ status: "never" }, "error"],
])("cancel is told until it answers; after %j the change is %s", async (finding, status) => {
  const told = [];
  const cancel = (state) => (told.push(state) === 1 ? crash() : finding);
  const { worker, look } = await renderer({ deferred: { cancel } });
  const [callId] = (await startRun(worker)).waitingOn;
  await worker.api(`${RUN}/cancel`, {});
  await expect.poll(() => told).toEqual([{ job: 7 }, { job: 7 }]);
  await expect.poll(() => look({ callId })).toMatchObject({ status });
});

test("a cancel that can never be told does not keep its call from retention", async () => {
  const { worker, start } = await renderer(
    { effect: "read", deferred: { cancel: crash, timeoutMs: 60_000 } },
    { limits: { approvalMs: 50 }, retention: { days: 1e-6 } },
  );
  const { callId } = await start();
  await worker.api(`calls/${callId}/cancel`, {});
  await expect.poll(async () => (await worker.api(`calls/${callId}`)).status).toBe(404);
});

test("a direct call that is cancelled while it starts has its signal fired and its job cancelled", async () => {
  const gate = gateOfTest();
  const [cancel, seen] = [vi.fn(), {}];
  const run = (_, { callId, signal }) =>
    Object.assign(seen, { callId, signal }) && gate.pass().then(() => later(9));
  const env = { API_KEYS: apiKeys({ ann: ["call:s.*"], boss: ["approve:*"] }) };
  const { worker } = await renderer({ deferred: { cancel }, run }, { env });
  const starting = worker.api("tools/s.render", {}, { key: keyOf("ann") });
  await gate.reached();
  const cancelAs = (id) => worker.api(`calls/${seen.callId}/cancel`, {}, { key: keyOf(id) });
  expect((await cancelAs("boss")).status).toBe(403);
  expect((await cancelAs("ann")).body.status).toBe("unknown");
  expect((await starting).status).toBe(424);
  gate.open();
  await expect.poll(() => cancel.mock.calls.map(([state]) => state)).toEqual([9]);
});

test("work that has begun is still heard of after its tool has changed", async () => {
  const { worker, send, start } = await renderer();
  await start();
  const render = {
    effect: "write",
    input: z.object({ scene: z.string() }),
    deferred: {},
    run: crash,
  };
  await worker.redeploy(withTools({ render }));
  expect(await send(DONE)).toEqual([200, { status: "ok" }]);
});

test("later() from a tool that is not deferred is no success", async () => {
  const { start } = await renderer({ deferred: undefined });
  expect(await start()).toMatchObject({
    status: "unknown",
    error: { message: expect.stringContaining("no `deferred`") },
  });
});

test.each([
  [{ timeoutMs: 0 }, /timeoutMs must be/],
  [{ pollMs: 1000 }, /needs deferred.poll/],
  [{ oncallback() {} }, /did you mean "onCallback"/],
  [true, /deferred must be an object/],
])("deferred: %j is refused at the start", async (deferred, cause) => {
  await expect(renderer({ deferred })).rejects.toThrow(cause);
});

test.each(["callback", "poll"])("checkTool crashes a tool that ends by %s", async (way) => {
  const world = outside();
  const urls = [];
  const render = {
    effect: "write",
    deferred: way === "poll" ? { poll: () => DONE, pollMs: 60_000 } : webhook,
    async run(_, { callbackUrl }) {
      await world.apply("render");
      urls.push(callbackUrl);
      return later({ job: 7 });
    },
  };
  const { crashes } = await checkTool({
    ...withTools({ render }),
    tool: "s.render",
    input: {},
    countEffects: async () => (await world.counts()).render ?? 0,
    callback: way === "poll" ? undefined : () => ({ body: "status=done", headers: SIGNED }),
  });
  expect(crashes).toBeGreaterThan(13);
});
