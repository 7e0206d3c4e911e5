// JWTs from an issuer on loopback, against the real bundle.
import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startWorker } from "../../support/worker.ts";

const AUDIENCE = "https://tools.test";
const [ours, theirs] = [await generateKeyPair("ES256"), await generateKeyPair("ES256")];
const jwks = JSON.stringify({ keys: [{ ...(await exportJWK(ours.publicKey)), kid: "1" }] });
let fetches = 0;
const server = createServer(({ url }, response) => {
  fetches++;
  response.writeHead(url === "/jwks" ? 200 : 503).end(jwks);
});
let issuer;
let worker;

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${server.address().port}`;
  worker = await startWorker("test/e2e/fixtures/auth.ts", { vars: { ISSUER: issuer, AUDIENCE } });
});

afterAll(async () => {
  await worker?.close();
  server.close();
});

const now = () => Math.floor(Date.now() / 1000);
const claims = (more) => ({
  iss: issuer,
  aud: AUDIENCE,
  sub: "admin",
  exp: now() + 600,
  scope: "openid call:orders.*",
  ...more,
});
const sign = (more, key = ours.privateKey, header = {}) =>
  new SignJWT(claims(more)).setProtectedHeader({ alg: "ES256", kid: "1", ...header }).sign(key);
const as = (token) => ({ headers: { authorization: `Bearer ${token}` } });
const me = async (token) => worker.api("me", undefined, as(await token));

test("a token names a caller that no key can be, and the key set is fetched once", async () => {
  expect((await worker.api("me")).body.id).toBe("admin");
  expect(fetches).toBe(0);
  for (let count = 0; count < 3; count++) {
    expect((await me(sign())).body).toEqual({ id: "jwt:admin", grants: ["call:orders.*"] });
  }
  expect(fetches).toBe(1);
});

test.each([
  ["has expired", () => sign({ exp: now() - 60 }), "exp"],
  ["never expires", () => sign({ exp: undefined }), "exp"],
  ["is not valid yet", () => sign({ nbf: now() + 600 }), "nbf"],
  ["is for another audience", () => sign({ aud: "https://other.test" }), "aud"],
  ["is from another issuer", () => sign({ iss: "https://other.test" }), "iss"],
  ["has no subject", () => sign({ sub: undefined }), "sub"],
  ["has an empty subject", () => sign({ sub: "" }), "valid key or token"],
  ["has another signer", () => sign({}, theirs.privateKey), "valid key or token"],
  ["names an unknown key", () => sign({}, theirs.privateKey, { kid: "2" }), "valid key or token"],
  ["uses the public key as a secret", () => sign({}, Buffer.from(jwks), { alg: "HS256" }), "valid"],
  ["is not signed", () => `${new UnsecuredJWT(claims()).encode()}AA`, "valid key or token"],
  ["names an odd algorithm", () => `${btoa('{"alg":"constructor"}')}.e30.AA`, "valid key or token"],
  ["is nonsense", () => "a.b.c", "valid key or token"],
])("a token that %s is refused", async (_what, token, cause) => {
  const { status, body } = await me(token());
  expect(status).toBe(401);
  expect(body.error.message).toContain(cause);
});

test.each([
  [AUDIENCE, [200, 200, 200]],
  [`${AUDIENCE}/`, [200, 200, 401]],
  [`${AUDIENCE}/mcp`, [200, 200, 401]],
  [`${AUDIENCE}/mcp/orders`, [401, 200, 401]],
  [`${AUDIENCE}/mcp/other`, [401, 401, 401]],
  ["https://other.test/mcp/orders", [401, 401, 401]],
])("a token for %s gets %j at /mcp, /mcp/orders and the API", async (aud, statuses) => {
  const token = await sign({ aud });
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const list = (path) => fetch(worker.url + path, { method: "POST", body, ...as(token) });
  const answers = [await list("/mcp"), await list("/mcp/orders"), await me(token)];
  expect(answers.map(({ status }) => status)).toEqual(statuses);
});

test("a token for one service has only that service's grants", async () => {
  const grantsFor = async (aud) => {
    const params = { name: "orders_whoami" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const init = { method: "POST", body, ...as(await sign({ aud, scope: "call:* audit" })) };
    const { result } = await (await fetch(`${worker.url}/mcp/orders`, init)).json();
    return result.structuredContent.grants;
  };
  expect(await grantsFor(`${AUDIENCE}/mcp/orders`)).toEqual(["call:orders.*"]);
  expect(await grantsFor(AUDIENCE)).toEqual(["call:*", "audit"]);
});

test("without OAUTH_KV, MCP clients are sent to the issuer", async () => {
  const { headers } = await fetch(`${worker.url}/mcp`, { method: "POST" });
  const [, url] = /resource_metadata="(.+?)"/.exec(headers.get("www-authenticate"));
  expect((await (await fetch(url)).json()).authorization_servers).toEqual([issuer]);
});

test("waiting work follows refresh", async () => {
  const pay = async (sub) =>
    (await worker.api("tools/orders.pay", {}, as(await sign({ sub })))).body;
  const [ann, bob] = [await pay("ann"), await pay("bob")];
  await worker.redeploy({ vars: { BANNED: "jwt:bob" } });
  const approve = async ({ callId }) => (await worker.api(`calls/${callId}/approve`, {})).body;
  expect(await approve(ann)).toMatchObject({ status: "ok", owner: "jwt:ann" });
  expect((await approve(bob)).error.code).toBe("binding_changed");
});

test("an unset audience or an issuer that is down lets no token in, and keys still work", async () => {
  await worker.redeploy({ vars: { AUDIENCE: "" } });
  expect((await me(sign())).body.error.code).toBe("misconfigured");
  await worker.redeploy({ vars: { ISSUER: `${issuer}/down` } });
  expect((await me(sign({ iss: `${issuer}/down` }))).status).toBe(502);
  expect((await worker.api("me")).status).toBe(200);
});
