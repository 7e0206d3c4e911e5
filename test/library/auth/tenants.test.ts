import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { agent } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { callerId, partsOf, storedName } from "../../../src/auth/ids.ts";
import { apiKeys, keyOf, mcp, oauthSteps, shop } from "./fixtures.ts";

const USER = ["call:orders.*"];
const inTenant = (tenant, grants = USER) => ({ tenant, grants });

/** A Worker whose `identify` takes the bearer token for an identity in JSON. */
async function open(keys = {}, options = {}) {
  const { definitions, paid } = shop();
  const identify = (request) => JSON.parse(request.headers.get("authorization").slice(7));
  const env = { API_KEYS: apiKeys(keys) };
  const worker = await testWorker({ ...definitions, auth: identify, env, ...options });
  const as = (who) => {
    const key = typeof who === "string" ? keyOf(who) : JSON.stringify({ grants: USER, ...who });
    return (path, body, more) => worker.api(path, body, { key, ...more });
  };
  const setKeys = (next) => worker.redeploy({ env: { API_KEYS: apiKeys(next) } });
  return { worker, as, paid, setKeys };
}

const IN_SESSION = { headers: { "x-session-id": "s" } };

test("a key, its OAuth token and a function's caller have a tenant and attributes", async () => {
  const details = { tenant: "acme", attributes: { plan: "pro" } };
  const { worker, as } = await open({ ann: { grants: USER, ...details } });
  for (const [who, id] of [
    ["ann", "ann"],
    [{ id: "123", ...details }, "custom:acme/123"],
  ]) {
    expect((await as(who)("me")).body).toEqual({ id, grants: USER, ...details });
    expect((await as(who)("tools/orders.whoami", {})).body.output).toMatchObject(details);
  }
  const { access_token } = await oauthSteps(worker).signIn(keyOf("ann"));
  const { result } = await mcp(worker, access_token, "tools/call", { name: "orders_whoami" });
  expect(result.structuredContent).toMatchObject({ id: "ann", source: "oauth", ...details });
});

test("a JWT's tenant is in its ID, and a token without one is refused", async () => {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  const keys = [await exportJWK(publicKey)];
  vi.stubGlobal("fetch", async () => Response.json({ keys }));
  onTestFinished(() => vi.unstubAllGlobals());
  const jwt = {
    jwks: "http://localhost/",
    issuer: "i",
    audience: "a",
    grants: () => USER,
    tenant: ({ org }) => org,
    attributes: ({ plan }) => ({ plan }),
  };
  const refresh = vi.fn(() => USER);
  const { worker, paid } = await open({}, { auth: { jwt, refresh } });
  async function api(path, claims, body) {
    const token = new SignJWT({ iss: "i", aud: "a", sub: "1/2", ...claims });
    token.setProtectedHeader({ alg: "ES256" }).setExpirationTime("10m");
    return worker.api(path, body, { key: await token.sign(privateKey) });
  }
  const id = "jwt:acme/1%2F2";
  const me = { id, grants: USER, tenant: "acme", attributes: { plan: "pro" } };
  expect((await api("me", { org: "acme", plan: "pro" })).body).toEqual(me);
  for (const org of [undefined, null, "", 7, ["acme"]]) {
    const { status, body } = await api("me", { org });
    expect([status, body.error.message]).toEqual([401, expect.stringContaining("tenant")]);
  }
  const { callId } = (await api("tools/orders.pay", { org: "acme" }, {})).body;
  await worker.api(`calls/${callId}/approve`, {});
  expect(paid).toEqual([{ cents: 1, by: id }]);
  expect(refresh.mock.calls[0][0]).toMatchObject({ id, tenant: "acme", subject: "1/2" });
});

test.for([
  { tenant: "" },
  { tenant: 7 },
  { attributes: [] },
  { attributes: { a: "a".repeat(5000) } },
])("an unfit tenant or attributes let nobody in (%#)", async (details) => {
  const { as, setKeys } = await open();
  expect((await as({ id: "a", ...details })("me")).status).toBe(500);
  await setKeys({ ann: { grants: USER, ...details } });
  const { message } = (await as("ann")("me")).body.error;
  expect(message).toMatch(new RegExp(`entry 1 has.* "${Object.keys(details)}"`));
});

test("no two callers share an ID or storage, and an ID gives its parts back", () => {
  const pieces = ["", "a", "/", "%", "%2F", "-:", "é"];
  const names = new Set(pieces.flatMap((a) => pieces.flatMap((b) => pieces.map((c) => a + b + c))));
  names.delete("");
  const [ids, stored] = [new Set(), new Set()];
  const wrong = [];
  for (const tenant of [undefined, ...pieces.slice(1), "a/a"]) {
    for (const subject of names) {
      const id = callerId("custom", subject, tenant);
      const parts = partsOf(id);
      const isAsReleased = tenant !== undefined || storedName(id) === `custom:${subject}`;
      if (parts.subject !== subject || parts.tenant !== tenant || !isAsReleased) wrong.push(id);
      ids.add(id);
      stored.add(JSON.stringify(storedName(id)));
    }
  }
  expect(wrong).toEqual([]);
  expect([ids.size, stored.size]).toEqual([8 * names.size, 8 * names.size]);
});

test("a key takes its work into a tenant, and what it leaves behind stays there", async () => {
  const bosses = { none: ["*"], acme: inTenant("acme", ["*"]), beta: inTenant("beta", ["*"]) };
  const { as, paid, setKeys } = await open({ ...bosses, ann: USER });
  const pay = async (cents) => (await as("ann")("tools/orders.pay", { cents }, IN_SESSION)).body;
  async function whoSees(callId) {
    const seen = [];
    for (const boss of Object.keys(bosses)) {
      const lists = [await as(boss)("calls"), await as(boss)("sessions?owner=ann")];
      const sights = [
        (await as(boss)(`calls/${callId}`)).status === 200,
        (await as(boss)("sessions/s?owner=ann")).status === 200,
        lists[0].body.calls.some((call) => call.callId === callId),
        lists[1].body.sessions.length > 0,
      ];
      if (sights.includes(true)) seen.push(sights.includes(false) ? `${boss} ${sights}` : boss);
    }
    return seen;
  }
  const before = await pay(1);
  await expect.poll(() => whoSees(before.callId)).toEqual(["none"]);

  await setKeys({ ...bosses, ann: inTenant("acme") });
  expect(await whoSees(before.callId)).toEqual(["acme"]);
  expect((await as("acme")(`calls/${before.callId}/approve`, {})).body.status).toBe("ok");
  const after = await pay(2);
  await expect.poll(() => whoSees(after.callId)).toEqual(["acme"]);

  await setKeys(bosses);
  expect(await whoSees(after.callId)).toEqual(["acme"]);

  await setKeys({ ...bosses, ann: inTenant("beta") });
  const { body } = await as("beta")(`calls/${after.callId}/approve`, {});
  expect([body.error.code, paid.length]).toEqual(["binding_changed", 1]);
});

test("the same name in two tenants shares no session, key, repeat or rate limit", async () => {
  const counted = [];
  const RATE_LIMIT = { limit: async ({ key }) => ({ success: counted.push(key) > 0 }) };
  const { as } = await open({}, { env: { RATE_LIMIT } });
  const keyed = { headers: { "x-session-id": "s", "idempotency-key": "k" } };
  const callIds = [];
  for (const who of [
    { id: "a" },
    { id: "acme/a" },
    { id: "a", tenant: "acme" },
    { id: "a", tenant: "beta" },
  ]) {
    const api = as(who);
    const [paid, lost] = [
      await api("tools/orders.pay", {}, keyed),
      await api("tools/orders.lose", {}),
    ];
    expect((await api("tools/orders.lose", {})).body.callId).toBe(lost.body.callId);
    expect((await api("sessions/s/calls")).body.calls).toMatchObject([
      { callId: paid.body.callId },
    ]);
    callIds.push(paid.body.callId, lost.body.callId);
  }
  expect([new Set(callIds).size, new Set(counted).size]).toEqual([8, 4]);
});

test("a child run and a scheduled run stay in their owner's tenant", async () => {
  const [orders] = shop().definitions.services;
  const child = agent("child", { instructions: "Child.", model: "test/model", tools: [orders] });
  const parent = agent("parent", { instructions: "Parent.", model: "test/model", tools: [child] });
  const model = scriptedModel(({ instructions, messages }) => {
    if (messages.at(-1).role === "tool") return "Done.";
    return instructions.startsWith("Parent")
      ? [["agent.child", { input: "Pay" }]]
      : [["orders.pay"]];
  });
  const bosses = { none: ["*"], acme: inTenant("acme", ["*"]), beta: inTenant("beta", ["*"]) };
  const keys = { ...bosses, ann: inTenant("acme", ["run:parent"]) };
  const { worker, as } = await open(keys, { services: [orders], agents: [parent], model });
  await as("ann")("sessions/s/schedules", { agent: "parent", input: "Go", cron: "@yearly" });
  await worker.fireSchedules("s", { owner: "ann" });
  await expect
    .poll(async () => (await as("acme")("calls")).body.calls)
    .toMatchObject([{ tool: "orders.pay", owner: "ann", tenant: "acme" }]);
  const [{ callId, sessionId }] = (await as("acme")("calls")).body.calls;
  for (const outsider of [as("none"), as("beta")]) {
    for (const list of ["calls", "calls?status=deferred", "sessions", "history"]) {
      expect(Object.values((await outsider(list)).body)).toEqual([[]]);
    }
    expect((await outsider(`calls/${callId}/approve`, {})).status).toBe(404);
    expect((await outsider(`sessions/${sessionId}?owner=ann`)).status).toBe(404);
  }
});

test("only an operator narrows a list to another tenant", async () => {
  const { worker, as } = await open({
    operator: ["audit", "operator"],
    star: ["*"],
    acme: inTenant("acme", ["*", "operator"]),
  });
  for (const tenant of ["acme", "beta", null])
    await as({ id: "a", tenant })("tools/orders.pay", {});
  async function owners(api, query = "") {
    const { status, body } = await api(`calls${query}`);
    return body.calls?.map(({ owner }) => owner).sort() ?? status;
  }
  const all = ["custom:a", "custom:acme/a", "custom:beta/a"];
  await expect.poll(() => owners(worker.api)).toEqual(all);
  expect(await owners(as("operator"))).toEqual(all);
  expect(await owners(as("operator"), "?tenant=beta")).toEqual(["custom:beta/a"]);
  expect(await owners(as("operator"), "?tenant=")).toEqual(["custom:a"]);
  expect(await owners(as("star"))).toEqual(["custom:a"]);
  expect(await owners(as("acme"))).toEqual(["custom:acme/a"]);
  expect(await owners(as("acme"), "?tenant=acme")).toEqual(["custom:acme/a"]);
  for (const who of ["star", "acme"]) expect(await owners(as(who), "?tenant=beta")).toBe(403);
});
