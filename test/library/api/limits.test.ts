import { agent, createWorker, service, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import { apiKeys, BASE, bearer, keyOf, mcp, oauthSteps, shop } from "../auth/fixtures.ts";

const MiB = 1024 * 1024;
const never = () => new Promise(() => {});

async function start(limits, options = {}) {
  const seen = { calls: 0, running: 0, peak: 0 };
  const define = (effect, run) => tool({ description: "A test tool.", effect, run });
  const fill = ({ bytes = 2 }) => {
    seen.calls++;
    return "x".repeat(bytes - '""'.length);
  };
  const lab = service("lab", {
    description: "Tools that reach the limits.",
    tools: {
      read: define("read", fill),
      write: define("write", fill),
      hangRead: define("read", never),
      hangWrite: define("write", never),
      slow: define("read", async ({ ms, crowd = 1 }) => {
        seen.peak = Math.max(seen.peak, ++seen.running);
        while (seen.peak < crowd) await scheduler.wait(2);
        await scheduler.wait(ms);
        return seen.running--;
      }),
    },
  });
  const worker = await testWorker({
    services: [lab],
    agents: [agent("tester", { instructions: "Test.", model: ["a/m", "b/m"], tools: [lab] })],
    limits: { retryDelayMs: 1, ...limits },
    ...options,
  });
  const post = (path, body) =>
    worker.fetch(path, { method: "POST", headers: bearer(worker.key), body });
  const run = async () =>
    (await worker.api("sessions/s/runs", { agent: "tester", input: "Go." })).body;
  const batch = (count, method, params) =>
    worker.api(
      "execute",
      Array.from({ length: count }, (_, id) => ({ jsonrpc: "2.0", id, method, params })),
    );
  return { worker, seen, post, run, batch };
}

/** Each limit is tried as it comes, and as a user sets it. */
const both = (name, standard, set) => [
  [standard, {}],
  [set, { [name]: set }],
];

const BODY_ROUTES = [
  `${BASE}/tools/lab.read`,
  `${BASE}/execute`,
  `${BASE}/runs`,
  `${BASE}/chat/completions`,
  "/mcp",
];

test.each(both("bodyBytes", 4 * MiB, 100))("a body has at most %i bytes", async (max, limits) => {
  const { post } = await start(limits);
  expect((await post(BODY_ROUTES[0], "{}".padEnd(max))).status).toBe(200);
  for (const path of BODY_ROUTES) {
    const response = await post(path, "{}".padEnd(max + 1));
    expect([path, response.status]).toEqual([path, 413]);
    expect(await response.text()).toContain(`${max} bytes`);
  }
});

test.each([...BODY_ROUTES, "/oauth/token", "/oauth/register", "/oauth/authorize"])(
  "an endless body to %s is refused without being read on",
  async (path) => {
    const { post } = await start({ bodyBytes: 16_384 });
    let sent = 0;
    const endless = new ReadableStream({
      pull(controller) {
        sent += 1024;
        controller.enqueue(new Uint8Array(1024).fill(32));
      },
    });
    expect((await post(path, endless)).status).toBe(413);
    expect(sent).toBeLessThan(2 * 16_384);
  },
);

test.each(both("bodyDepth", 64, 5))("a body is at most %i levels deep", async (max, limits) => {
  const { post } = await start(limits);
  const nested = (depth) => `${'{"a":'.repeat(depth)}"[[[{{{\\""${"}".repeat(depth)}`;
  expect((await post(BODY_ROUTES[0], nested(max))).status).toBe(200);
  for (const path of BODY_ROUTES) {
    for (const body of [nested(max + 1), "[".repeat(MiB)]) {
      const response = await post(path, body);
      expect([path, response.status]).toEqual([path, 400]);
      expect(await response.text()).toContain(`${max} levels`);
    }
  }
});

describe.each(both("batchSize", 128, 3))("at most %i calls", (max, limits) => {
  test("in a batch", async () => {
    const { batch, seen } = await start(limits);
    expect((await batch(max + 1, "lab.read")).status).toBe(400);
    expect(seen.calls).toBe(0);
    expect((await batch(max, "lab.read")).body).toHaveLength(max);
  });

  test("in a turn", async () => {
    const calls = (count) => Array(count).fill(["lab.read"]);
    const model = scriptedModel([calls(max + 1), calls(max), "Done."]);
    const { run, seen } = await start(limits, { model });
    expect((await run()).status).toBe("completed");
    expect(model.requests[1].messages.at(-1).content).toContain("too_many_calls");
    expect(seen.calls).toBe(max);
  });
});

test.each(both("concurrency", 6, 2))("%i calls are in flight", async (max, limits) => {
  const input = { ms: 50, crowd: max };
  const model = scriptedModel([Array(14).fill(["lab.slow", input]), "Done."]);
  const { batch, run, seen } = await start(limits, { model });
  for (const work of [() => batch(14, "lab.slow", input), run]) {
    seen.peak = 0;
    await work();
    expect(seen.peak).toBe(max);
  }
});

test("a call is timed from its own start, not its batch's", async () => {
  const { batch } = await start({ concurrency: 1, toolTimeoutMs: 1000 });
  const { body } = await batch(12, "lab.slow", { ms: 100 });
  expect(body.map(({ result }) => result)).toEqual(Array(12).fill(1));
});

test("past its time a read is an error, and a write unknown", async () => {
  const { worker } = await start({ toolTimeoutMs: 20 });
  expect(await worker.api("tools/lab.hangRead", {})).toMatchObject({
    status: 504,
    body: { error: { code: "timeout" } },
  });
  expect(await worker.api("tools/lab.hangWrite", {})).toMatchObject({
    status: 424,
    body: { status: "unknown" },
  });
});

test("a silent model is tried again, and then the next one", async () => {
  const providers = { a: scriptedModel(never), b: scriptedModel(["From the second."]) };
  const { run } = await start({ modelIdleMs: 20 }, { providers });
  expect((await run()).text).toBe("From the second.");
  expect(providers.a.requests.length).toBeGreaterThan(1);
});

test.each(both("outputBytes", 8 * MiB, 50))("an output has %i bytes", async (max, limits) => {
  const { worker } = await start(limits);
  const call = async (name, bytes) => (await worker.api(`tools/lab.${name}`, { bytes })).body;
  const { callId } = await call("write", max);
  await worker.redeploy();
  expect((await worker.api(`calls/${callId}`)).body.output.length).toBe(max - 2);
  const problem = { code: "output_too_large" };
  expect(await call("read", max + 1)).toMatchObject({ status: "error", error: problem });
  expect(await call("write", max + 1)).toMatchObject({ status: "ok", outputError: problem });
});

test.each(both("batchOutputBytes", 16 * MiB, 40))(
  "the outputs of a batch have %i bytes together",
  async (max, limits) => {
    const { batch } = await start(limits);
    const refused = async (method) =>
      (await batch(5, method, { bytes: max / 4 })).body.filter(
        ({ result }) => typeof result !== "string",
      );
    const problem = { code: "output_too_large" };
    expect(await refused("lab.read")).toMatchObject([{ error: { data: { error: problem } } }]);
    expect(await refused("lab.write")).toMatchObject([
      { result: { status: "ok", outputError: problem } },
    ]);
  },
);

test.each(both("resultChars", 100_000, 30))("a model sees %i characters", async (max, limits) => {
  const sizes = [max + 2, max + 3].map((bytes) => ["lab.read", { bytes }]);
  const model = scriptedModel([sizes, "Done."]);
  const { worker, run } = await start(limits, { model });
  await run();
  const [whole, cut] = model.requests[1].messages.slice(-2);
  expect(whole.content).toBe("x".repeat(max));
  expect(cut.content.slice(max - 1)).toMatch(/^x\n\[Cut: /);
  expect((await worker.api(`calls/${cut.callId}`)).body.output.length).toBe(max + 1);
});

test.each(both("maxTurns", 10, 2))("a run has %i turns", async (max, limits) => {
  const model = scriptedModel(() => [["lab.read"]]);
  const { worker, run } = await start(limits, { model });
  expect(await run()).toMatchObject({ status: "failed", error: { code: "max_turns" } });
  const { messages } = (await worker.api("sessions/s/messages")).body;
  const turns = Array(max).fill(["assistant", "tool"]).flat();
  expect(messages.map(({ role }) => role)).toEqual(["user", ...turns]);
});

test("an approval that comes too late is refused", async () => {
  const { paid, definitions } = shop();
  const worker = await testWorker({ ...definitions, limits: { approvalMs: 1 } });
  const { callId } = (await worker.api("tools/orders.pay", {})).body;
  await scheduler.wait(5);
  expect((await worker.api(`calls/${callId}/approve`, {})).status).toBe(410);
  expect(paid).toEqual([]);
});

test.each([{ maxturns: 3 }, { maxTurns: 0 }, { bodyBytes: "1MB" }, { batchSize: 1.5 }])(
  "the limits %j stop the Worker at start",
  (limits) => {
    expect(() => createWorker({ limits })).toThrow(`limits.${Object.keys(limits)[0]}`);
  },
);

describe("rate limits", () => {
  /** Counts as the binding does, but in a window that never ends. */
  function limiter(max) {
    const counts = new Map();
    return {
      async limit({ key }) {
        counts.set(key, (counts.get(key) ?? 0) + 1);
        return { success: counts.get(key) <= max };
      },
    };
  }
  const from = (address) => ({ "cf-connecting-ip": address });

  test("a caller past its rate waits, and no other does", async () => {
    const env = { RATE_LIMIT: limiter(2), API_KEYS: apiKeys({ ann: ["*"] }) };
    const { worker, seen } = await start({}, { env });
    const call = () => worker.api("tools/lab.read", {});
    await Promise.all([call(), call()]);
    const { status, headers, body } = await call();
    expect([status, headers.get("retry-after"), body.error.code]).toEqual([
      429,
      "10",
      "rate_limited",
    ]);
    expect((await mcp(worker, worker.key, "tools/list")).status).toBe(429);
    expect(seen.calls).toBe(2);
    const { access_token } = await oauthSteps(worker).signIn(worker.key);
    for (const key of [keyOf("ann"), access_token]) {
      expect((await mcp(worker, key, "tools/list")).status).toBe(200);
    }
  });

  test("a batch counts by its size, and none of it runs past the rate", async () => {
    const { worker, seen } = await start({}, { env: { RATE_LIMIT: limiter(5) } });
    const batch = [1, 2, 3].map((id) => ({ jsonrpc: "2.0", id, method: "lab.read" }));
    expect((await worker.api("execute", batch)).status).toBe(200);
    expect((await worker.api("execute", batch)).status).toBe(429);
    expect(seen.calls).toBe(3);
  });

  test("an open Worker counts by address", async () => {
    const { worker } = await start({}, { auth: "none", env: { RATE_LIMIT: limiter(1) } });
    const status = async (ip) => (await worker.api("me", undefined, { headers: from(ip) })).status;
    expect([
      await status("::1"),
      await status("0:0:0:0:7::2"),
      await status("2001:db8:2::1"),
    ]).toEqual([200, 429, 200]);
  });

  test("failed sign-ins are limited by address, and stop no valid key or renewal", async () => {
    const { worker } = await start({}, { env: { SIGN_IN_LIMIT: limiter(2) } });
    const oauth = oauthSteps(worker);
    const { url } = await oauth.start();
    const headers = from("::1");
    const send = async (key) => (await worker.api("me", undefined, { key, headers })).status;
    const consent = async (key) => (await oauth.consent(url, key, headers)).status;
    expect([await send("wrong"), await consent("wrong")]).toEqual([401, 401]);
    expect([await send("wrong"), await consent("wrong")]).toEqual([429, 429]);
    expect([await send(worker.key), await consent(worker.key)]).toEqual([200, 302]);
    const expiredToken = `admin:${"a".repeat(16)}:${"a".repeat(32)}`;
    expect([await send(""), await send(expiredToken)]).toEqual([401, 401]);
    expect((await oauth.consent(url, "wrong", from("2001:db8:2::1"))).status).toBe(401);
  });

  test("client registrations are limited by address", async () => {
    const { worker } = await start({}, { env: { SIGN_IN_LIMIT: limiter(1) } });
    const register = (ip) => oauthSteps(worker).register({}, from(ip));
    expect((await register("::1")).status).toBe(201);
    const { status, headers } = await register("::1");
    expect([status, headers.get("retry-after")]).toEqual([429, "60"]);
    expect((await register("2001:db8:2::1")).status).toBe(201);
  });
});
