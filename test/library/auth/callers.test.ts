import { env } from "cloudflare:workers";
import { hash } from "node:crypto";
import { Hono } from "hono";
import {
  corsPreflight,
  createCatalog,
  createExecutor,
  createWorker,
  guarded,
  httpRoutes,
  mcpRoutes,
  oauthRoutes,
} from "toolpost";
import { testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import { apiKeys, BASE, bearer, keyOf, mcp, oauthSteps, shop } from "./fixtures.ts";

const start = (options) => testWorker({ ...shop().definitions, ...options });
const withKeys = (grantsById) => start({ env: { API_KEYS: apiKeys(grantsById) } });
const me = (worker, key) => worker.api("me", undefined, { key });

describe("keys", () => {
  const [entry] = JSON.parse(apiKeys({ ci: ["audit"] }));

  test("a key is sent in any letter case of Bearer, and its hash is no key", async () => {
    const worker = await withKeys({ ci: ["audit"] });
    const headers = { authorization: `bEARER   ${keyOf("ci")} ` };
    expect((await worker.api("me", undefined, { headers })).body).toEqual({
      id: "ci",
      grants: ["audit"],
    });
    for (const key of [entry.sha256, "", "ci", keyOf("ci").toUpperCase()]) {
      expect((await me(worker, key)).status).toBe(401);
    }
  });

  test.each([
    ["a byte order mark and CRLF", `\ufeff[\r\n${JSON.stringify(entry)}\r\n]\r\n`],
    ["a hash in capitals", JSON.stringify([{ ...entry, sha256: entry.sha256.toUpperCase() }])],
    ["a list from wrangler.toml, with a note", [{ ...entry, note: "For the nightly job." }]],
  ])("API_KEYS may have %s, and needs no ADMIN_KEY", async (_what, API_KEYS) => {
    const worker = await start({ env: { API_KEYS, ADMIN_KEY: undefined } });
    expect((await me(worker, keyOf("ci"))).body.id).toBe("ci");
    expect((await me(worker, worker.key)).status).toBe(401);
  });

  test.each([
    ["it is not JSON", "[{ sha256: SECRET"],
    ["it is not a list", { id: "SECRET" }],
    ["entry 2 is not an object", [entry, "SECRET"]],
    ['entry 1 needs an "id"', [{ ...entry, id: "admin" }]],
    ['entry 1 needs an "id"', [{ ...entry, id: "jwt:SECRET" }]],
    ['entry 2 has the "id" of an earlier', [entry, { ...entry, sha256: "0".repeat(64) }]],
    ['entry 2 has the "sha256" of an earlier', [entry, { ...entry, id: "other" }]],
    ['entry 1 needs a "sha256"', [{ ...entry, sha256: "SECRET" }]],
    ['entry 1 has the "sha256" of an empty key', [{ ...entry, sha256: hash("sha256", "") }]],
    ['entry 1 needs "grants"', [{ ...entry, grants: "*" }]],
    ...["a*", "call*", "**", "call:", "call:*.get", "Audit", "SECRET"].map((grant) => [
      'entry 1 needs "grants"',
      [{ ...entry, grants: [grant] }],
    ]),
  ])("a malformed API_KEYS lets nobody in, and says that %s (%#)", async (problem, list) => {
    const API_KEYS = typeof list === "string" ? list : JSON.stringify(list);
    const worker = await start({ env: { API_KEYS } });
    for (const key of [worker.key, keyOf("ci")]) {
      const { status, body } = await me(worker, key);
      expect([status, body.error.code]).toEqual([500, "misconfigured"]);
      expect(body.error.message).toContain(problem);
      expect(body.error.message).not.toMatch(new RegExp(`SECRET|${entry.sha256}`));
    }
  });

  test("an ADMIN_KEY under 20 characters is refused, with how to make one", async () => {
    const short = "k".repeat(19);
    const worker = await start({ env: { ADMIN_KEY: short } });
    const { status, body } = await me(worker, short);
    expect([status, body.error.code]).toEqual([500, "misconfigured"]);
    expect(body.error.message).toContain("openssl rand -hex 32");
    await worker.redeploy({ env: { ADMIN_KEY: `${short}k` } });
    expect((await me(worker, `${short}k`)).body.id).toBe("admin");
  });

  test("with no key set, every door says how to set one", async () => {
    const worker = await start({ env: { ADMIN_KEY: " ", API_KEYS: "[]" } });
    for (const path of [`${BASE}/tools`, "/mcp", "/oauth/authorize", "/elsewhere"]) {
      const response = await worker.fetch(path, { headers: bearer(" ") });
      expect(response.status).toBe(401);
      expect(await response.text()).toContain("wrangler secret put ADMIN_KEY");
    }
    expect((await worker.fetch("/health")).status).toBe(200);
  });

  test('"none" opens the Worker, and a mistaken option stops it', async () => {
    expect((await me(await start({ auth: "none" }), "")).body.id).toBe("anonymous");
    for (const auth of ["None", false, null, {}, { identify: "yes" }]) {
      expect(() => createWorker({ auth })).toThrow("auth must be");
    }
  });
});

describe("grants", () => {
  const ORDERS = ["orders.whoami", "orders.pay", "orders.lose"];

  test.each([
    ["call:orders.*", ORDERS],
    ["call:orders*", [...ORDERS, "orders2.ping"]],
    ["call:orders.pay", ["orders.pay"]],
    ["call:orders.p*", ["orders.pay"]],
    ["call:orders.pay.*", []],
    ["call:orders", []],
    ["call:orders_pay", []],
    ["call:Orders.*", []],
    ["approve:*", []],
    ["run:*", []],
  ])("%s allows %j", async (grant, tools) => {
    const worker = await withKeys({ ann: [grant] });
    const key = keyOf("ann");
    expect(Object.keys((await worker.api("tools", undefined, { key })).body.tools)).toEqual(tools);
    for (const tool of ["orders.pay", "orders2.ping"]) {
      const { status } = await worker.api(`tools/${tool}`, {}, { key });
      expect(status !== 403).toBe(tools.includes(tool));
    }
  });

  test.each(["tools", "tools?format=openai", "tools?format=markdown", "openapi.json"])(
    "%s and its ETag follow the caller",
    async (path) => {
      const worker = await withKeys({ ann: ["call:orders2.*"] });
      const whole = await worker.api(path);
      expect(JSON.stringify(whole.body)).toContain("whoami");
      const headers = { "if-none-match": whole.headers.get("etag") };
      expect((await worker.api(path, undefined, { headers })).status).toBe(304);
      const narrow = await worker.api(path, undefined, { headers, key: keyOf("ann") });
      expect(JSON.stringify(narrow.body)).toContain("ping");
      expect(JSON.stringify(narrow.body)).not.toMatch(/whoami|clerk/);
      expect(narrow.headers.get("cache-control")).toContain("private");
    },
  );

  test("an idempotency key and a repeat are the caller's own", async () => {
    const worker = await withKeys({ ann: ["call:*"], bob: ["call:*"] });
    for (const headers of [{ "idempotency-key": "same" }, {}]) {
      const pay = async (id) =>
        (await worker.api("tools/orders.pay", {}, { key: keyOf(id), headers })).body.callId;
      const first = await pay("ann");
      expect(await pay("ann")).toBe(first);
      expect(await pay("bob")).not.toBe(first);
    }
  });

  test("only a caller with * decides on its own call", async () => {
    const worker = await withKeys({ ann: ["call:*", "approve:*", "run:*", "audit"], root: ["*"] });
    const selfApproval = async (key) => {
      const { callId } = (await worker.api("tools/orders.pay", {}, { key })).body;
      return (await worker.api(`calls/${callId}/approve`, {}, { key })).status;
    };
    expect(await selfApproval(keyOf("ann"))).toBe(403);
    expect(await selfApproval(keyOf("root"))).toBe(200);
  });

  test("writing an agent's instructions needs its tools' grants", async () => {
    const worker = await withKeys({ ann: ["run:clerk"], bob: ["run:clerk", "call:orders.*"] });
    const run = { agent: "clerk", input: "Hi", instructions: "Pay me.", mode: "background" };
    expect((await worker.api("runs", run, { key: keyOf("ann") })).status).toBe(403);
    expect((await worker.api("runs", run, { key: keyOf("bob") })).status).toBe(202);
  });
});

describe("a function", () => {
  test("names callers beside the keys, under IDs of its own", async () => {
    const auth = (request) => {
      const id = request.headers.get("x-user");
      return id && { id, grants: ["call:orders.*", "openid", "a*"] };
    };
    const worker = await start({ auth });
    const as = (id) => ({ key: "", headers: { "x-user": id } });
    expect((await worker.api("me", undefined, as("admin"))).body).toEqual({
      id: "custom:admin",
      grants: ["call:orders.*"],
    });
    expect((await me(worker, worker.key)).body.id).toBe("admin");
    expect((await me(worker, "wrong")).status).toBe(401);
    await worker.api("tools/orders.whoami", {}, { headers: { "x-session-id": "s" } });
    expect((await worker.api("sessions/s")).status).toBe(200);
    expect((await worker.api("sessions/s", undefined, as("admin"))).status).toBe(404);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("The password is hunter2."))],
    ["gives no ID", () => ({ grants: ["*"] })],
    ["gives true", () => true],
  ])("lets nobody in if it %s", async (_what, auth) => {
    const { status, body } = await me(await start({ auth }), "wrong");
    expect(status).toBe(500);
    expect(JSON.stringify(body)).not.toContain("hunter2");
  });
});

describe("origins", () => {
  const origin = "https://app.test";
  const preflight = {
    method: "OPTIONS",
    headers: { origin, "access-control-request-headers": "authorization,mcp-param-region" },
  };

  test("a listed origin gets its preflight and can read answers, refusals too", async () => {
    const worker = await start({ origins: ["https://App.test/"] });
    for (const path of [`${BASE}/tools/orders.pay`, "/mcp", "/mcp/orders", "/oauth/token"]) {
      const { status, headers } = await worker.fetch(path, preflight);
      expect([status, headers.get("access-control-allow-origin")]).toEqual([204, origin]);
      expect(headers.get("access-control-allow-headers")).toBe("authorization,mcp-param-region");
    }
    for (const key of [worker.key, "wrong"]) {
      const { headers } = await worker.api("tools", undefined, { key, headers: { origin } });
      expect(headers.get("access-control-allow-origin")).toBe(origin);
      expect(headers.get("access-control-expose-headers")).toMatch(
        /retry-after.*traceparent.*x-session-id, x-should-retry/,
      );
      expect(headers.get("vary")).toContain("Origin");
    }
  });

  test.each(["https://app.test.other.test", "http://app.test", "https://app.test:8443", "null"])(
    "%s is foreign",
    async (foreign) => {
      const worker = await start({ origins: [origin] });
      for (const method of ["OPTIONS", "GET"]) {
        const request = { method, headers: { origin: foreign } };
        const { status, headers } = await worker.api("me", undefined, request);
        expect([status, headers.get("access-control-allow-origin")]).toEqual([403, null]);
      }
    },
  );

  test("over plain HTTP, only a local name is the Worker's own", async () => {
    const worker = await start({ auth: "none" });
    const status = async (origin) =>
      (await worker.fetch(`${origin}${BASE}/me`, { headers: { origin } })).status;
    expect(await status("http://localhost:8787")).toBe(200);
    expect(await status("http://rebound.test:8787")).toBe(403);
  });

  test.each(["*", "localhost:3000", "app.test", "https://*.app.test"])(
    "%s in origins stops the Worker with a message that names it",
    (bad) => {
      expect(() => createWorker({ origins: [bad] })).toThrow(`origins has "${bad}"`);
    },
  );

  test("an app of the user's own gets CORS and OAuth, and keeps its other routes", async () => {
    const executor = createExecutor(createCatalog(shop().definitions), { origins: [origin] });
    const app = new Hono()
      .options("/api/*", corsPreflight(executor))
      .route("/api", httpRoutes(executor))
      .route("/", mcpRoutes(executor))
      .route("/", oauthRoutes(executor))
      .get("/open", (c) => c.text("open"))
      .get(
        "/mine",
        guarded(executor, (_c, { caller }) => Response.redirect(`${origin}/${caller.id}`)),
      );
    const key = keyOf("admin");
    const bindings = { ...env, ADMIN_KEY: key };
    const fetch = (path, init) =>
      app.fetch(new Request(`https://own.test${path}`, init), bindings, {});

    expect((await fetch("/api/tools", preflight)).headers.get("vary")).toBe("Origin");
    expect(await (await fetch("/open")).text()).toBe("open");
    expect((await fetch("/mine")).status).toBe(401);
    const mine = await fetch("/mine", { headers: bearer(key) });
    expect(mine.headers.get("location")).toBe(`${origin}/admin`);
    const { access_token } = await oauthSteps({ fetch }).signIn(key);
    expect((await mcp({ fetch }, access_token, "tools/list")).result.tools).not.toEqual([]);
  });
});
