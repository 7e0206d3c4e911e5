import { scriptedModel, testWorker } from "toolpost/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { apiKeys, CALLBACK, keyOf, mcp, oauthSteps, shop } from "../../auth/fixtures.ts";

const KEYS = { ann: ["call:orders.*", "run:clerk", "approve:*", "audit"], judge: ["approve:*"] };
const ROTATED = apiKeys({ other: ["*"] }).replace('"other"', '"ann"');
const METADATA = "/.well-known/oauth-protected-resource";

async function start(options = {}) {
  const { paid, definitions } = shop();
  const worker = await testWorker({ ...definitions, env: { API_KEYS: apiKeys(KEYS) }, ...options });
  const whoami = (token, path) =>
    mcp(worker, token, "tools/call", { name: "orders_whoami" }, { path });
  return { worker, paid, whoami, oauth: oauthSteps(worker) };
}

const callerIn = ({ result }) => JSON.parse(result.content[0].text);

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

describe("discovery", () => {
  test.each([
    ["/mcp", "/mcp"],
    ["/mcp/", "/mcp"],
    ["/mcp/orders", "/mcp/orders"],
    ["/mcp/missing", "/mcp/missing"],
  ])("a 401 from %s leads to the authorization server", async (path, resource) => {
    const { worker, whoami } = await start();
    const { status, headers } = await whoami(undefined, path);
    expect(status).toBe(401);
    const url = worker.url + METADATA + resource;
    expect(headers.get("www-authenticate")).toBe(`Bearer resource_metadata="${url}"`);
    expect(await (await worker.fetch(url)).json()).toMatchObject({
      resource: worker.url + resource,
      authorization_servers: [worker.url],
    });
  });

  test("the server's metadata follows the host, and names no service", async () => {
    const { worker } = await start();
    const response = await worker.fetch("https://b.test/.well-known/oauth-authorization-server");
    const text = await response.text();
    expect(JSON.parse(text)).toMatchObject({
      issuer: "https://b.test",
      authorization_endpoint: "https://b.test/oauth/authorize",
      code_challenge_methods_supported: ["S256"],
    });
    expect(text).not.toContain("orders");
  });

  test.each([METADATA, "/.well-known/oauth-authorization-server"])(
    "a page of any origin can read %s",
    async (document) => {
      const { worker } = await start();
      const headers = { origin: "http://localhost:6274", "access-control-request-headers": "x-a" };
      const preflight = await worker.fetch(document, { method: "OPTIONS", headers });
      expect(preflight.headers.get("access-control-allow-headers")).toBe("x-a");
      const answer = await worker.fetch(`${document}/mcp/orders`, { headers });
      expect(await answer.text()).toContain(worker.url);
      for (const { ok, headers } of [preflight, answer]) {
        expect([ok, headers.get("access-control-allow-origin")]).toEqual([true, "*"]);
      }
    },
  );

  test("a document that it does not have is a 404, for any origin", async () => {
    const { worker } = await start();
    const headers = { origin: "http://localhost:6274" };
    expect((await worker.fetch("/.well-known/openid-configuration", { headers })).status).toBe(404);
  });

  test("without OAUTH_KV it is off, and old tokens open nothing", async () => {
    const { worker, oauth, whoami } = await start();
    const { access_token } = await oauth.signIn(worker.key);
    await worker.redeploy({ env: { OAUTH_KV: undefined } });
    const refused = await whoami(access_token);
    expect([refused.status, refused.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    expect((await worker.fetch(`${METADATA}/mcp`)).status).toBe(404);
    expect((await oauth.register()).status).toBe(404);
    expect((await whoami(worker.key)).status).toBe(200);
  });

  test("it is off over plain HTTP that leaves the machine, and with no auth", async () => {
    const { worker } = await start();
    expect((await worker.fetch(`http://lan.test${METADATA}/mcp`)).status).toBe(404);
    expect((await worker.fetch(`http://localhost:8787${METADATA}/mcp`)).status).toBe(200);
    await worker.redeploy({ auth: "none" });
    expect((await worker.fetch(`${METADATA}/mcp`)).status).toBe(404);
  });
});

describe("a token", () => {
  test("is its key's caller, with only the call grants", async () => {
    const { worker, oauth, whoami } = await start();
    const ann = await oauth.signIn(keyOf("ann"));
    expect(callerIn(await whoami(ann.access_token))).toEqual({
      id: "ann",
      grants: ["call:orders.*"],
      source: "oauth",
      keyTag: expect.stringMatching(/^[\da-f]{8}$/),
    });
    const admin = await oauth.signIn(worker.key, { scope: "* audit approve:*" });
    expect(callerIn(await whoami(admin.access_token)).grants).toEqual(["call:*"]);
    expect((await worker.api("me", undefined, { key: admin.access_token })).status).toBe(401);
    expect((await whoami(admin.refresh_token)).status).toBe(401);
  });

  test("has the key's present grants", async () => {
    const { worker, oauth, whoami } = await start();
    const { access_token } = await oauth.signIn(keyOf("ann"));
    await worker.redeploy({ env: { API_KEYS: apiKeys({ ann: ["call:orders.whoami"] }) } });
    expect(callerIn(await whoami(access_token)).grants).toEqual(["call:orders.whoami"]);
  });

  test.each([
    ["is removed", apiKeys({ judge: [] })],
    ["gets another value", ROTATED],
    ["gets another ID", apiKeys(KEYS).replace('"ann"', '"bob"')],
  ])("stops, and cannot be renewed, when its key %s", async (_what, API_KEYS) => {
    const { worker, oauth, whoami } = await start();
    const tokens = await oauth.signIn(keyOf("ann"));
    await worker.redeploy({ env: { API_KEYS } });
    const { status, headers } = await whoami(tokens.access_token);
    expect(status).toBe(401);
    expect(headers.get("www-authenticate")).toContain('error="invalid_token"');
    expect(await (await oauth.refresh(tokens)).json()).toMatchObject({ error: "invalid_grant" });
  });

  test("works only where it was issued for", async () => {
    const { worker, oauth, whoami } = await start();
    const statuses = async (resource) => {
      const { access_token } = await oauth.signIn(worker.key, { resource: worker.url + resource });
      const paths = ["/mcp", "/mcp/orders", "/mcp/orders2", "https://b.test/mcp"];
      return Promise.all(paths.map(async (path) => (await whoami(access_token, path)).status));
    };
    expect(await statuses("/mcp")).toEqual([200, 200, 200, 401]);
    expect(await statuses("/mcp/orders")).toEqual([401, 200, 401, 401]);
  });

  test("for one service calls no other", async () => {
    const { worker, oauth } = await start();
    const path = "/mcp/orders";
    const tokens = await oauth.signIn(worker.key, { resource: worker.url + path });
    const { access_token } = await (await oauth.refresh(tokens)).json();
    const answer = await mcp(
      worker,
      access_token,
      "tools/call",
      { name: "orders2_ping" },
      { path },
    );
    expect(answer.error.code).toBe(-32602);
  });

  test("expires after an hour, and can be revoked sooner", async () => {
    const { worker, oauth, whoami } = await start();
    const [first, second] = [await oauth.signIn(worker.key), await oauth.signIn(worker.key)];
    await oauth.token({ client_id: first.client_id, token: first.access_token });
    expect((await whoami(first.access_token)).status).toBe(401);
    expect((await whoami(second.access_token)).status).toBe(200);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_602_000 });
    expect((await whoami(second.access_token)).status).toBe(401);
  });

  test("reads its key's calls only of tools that it may call", async () => {
    const { worker, oauth } = await start({
      env: { API_KEYS: apiKeys({ ann: ["call:orders2.*", "run:clerk"] }) },
      model: scriptedModel([[["orders.pay"]]]),
    });
    const key = keyOf("ann");
    const { access_token } = await oauth.signIn(key);
    const inRun = await worker.api("runs", { agent: "clerk", input: "Pay." }, { key });
    const headers = { "x-session-id": "s" };
    const direct = await worker.api("tools/orders2.ping", {}, { key, headers });
    const read = async (token, callId) => {
      const params = { name: "calls_get", arguments: { callId } };
      return (await mcp(worker, token, "tools/call", params)).result.content[0].text;
    };
    expect(await read(access_token, direct.body.callId)).toContain("orders2.ping");
    expect(await read(key, inRun.body.waitingOn[0])).toContain("orders.pay");
    expect(await read(access_token, inRun.body.waitingOn[0])).toContain("not_found");
  });

  test.each([
    ["goes on while its key stays", apiKeys({ ann: ["call:orders.pay"] }), true],
    ["stops with its key's grant", apiKeys({ ann: ["run:clerk"] }), false],
    ["stops when its key is removed", apiKeys({}), false],
    ["stops when its key gets another value", ROTATED, false],
  ])("starts work that %s", async (_what, API_KEYS, goesOn) => {
    const { worker, oauth, paid } = await start();
    const { access_token } = await oauth.signIn(keyOf("ann"));
    await mcp(worker, access_token, "tools/call", { name: "orders_pay" });
    const inbox = async () => (await worker.api("calls")).body.calls;
    await expect.poll(inbox, { timeout: 20_000 }).toHaveLength(1);
    const [{ callId }] = await inbox();
    const approve = (key) => worker.api(`calls/${callId}/approve`, {}, { key });
    expect((await approve(keyOf("ann"))).status).toBe(403);
    await worker.redeploy({ env: { API_KEYS } });
    const { error } = (await approve(worker.key)).body;
    expect([error?.code, paid.length]).toEqual(goesOn ? [undefined, 1] : ["binding_changed", 0]);
  });
});

describe("the consent page", () => {
  test("names the client and its target as text, and cannot be framed", async () => {
    const { worker, oauth } = await start();
    const redirect_uri = "https://app.test/cb?x=<b>";
    const metadata = { client_name: '<img src=x>"\u202e', redirect_uris: [redirect_uri] };
    const response = await worker.fetch((await oauth.start({ redirect_uri }, metadata)).url);
    const page = await response.text();
    expect(page).toContain("<bdi>&lt;img src=x&gt;&quot;</bdi>");
    expect(page).toContain("<strong>app.test</strong>");
    expect(page).not.toMatch(/<img|<b>/);
    expect(response.headers.get("x-frame-options")).toBe("DENY");
    expect(response.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
  });

  test("says so if the client's name has nothing to show", async () => {
    const { worker, oauth } = await start();
    const response = await worker.fetch((await oauth.start({}, { client_name: "\u202e " })).url);
    expect(await response.text()).toContain("<bdi>a nameless app</bdi>");
  });

  test("asks again after a wrong key or one that can call nothing, and forgives spaces", async () => {
    const { oauth } = await start();
    const { url } = await oauth.start();
    const wrong = await oauth.consent(url, "a-wrong-key");
    expect(wrong.status).toBe(401);
    expect(await wrong.text()).not.toContain("a-wrong-key");
    expect((await oauth.consent(url, "")).status).toBe(401);
    expect((await oauth.consent(url, keyOf("judge"))).status).toBe(403);
    expect((await oauth.consent(url, ` ${keyOf("ann")}\n`)).status).toBe(302);
  });

  test("asks again after a key that has no tool at that resource", async () => {
    const API_KEYS = apiKeys({ ann: ["call:orders.pay"], gone: ["call:retired.*"] });
    const { worker, oauth } = await start({ env: { API_KEYS } });
    const status = async (id, path) =>
      (await oauth.consent((await oauth.start({ resource: worker.url + path })).url, keyOf(id)))
        .status;
    expect(await status("ann", "/mcp/orders")).toBe(302);
    expect(await status("ann", "/mcp/orders2")).toBe(403);
    expect(await status("gone", "/mcp")).toBe(403);
  });

  test("takes the form from no other origin, even a listed one", async () => {
    const { worker, oauth } = await start({ origins: ["https://listed.test"] });
    const { url } = await oauth.start();
    for (const origin of ["https://listed.test", "https://other.test", "null"]) {
      expect((await oauth.consent(url, worker.key, { origin })).status).toBe(403);
    }
    expect((await oauth.consent(url, worker.key, { origin: worker.url })).status).toBe(302);
  });

  test("tells the client of a denial", async () => {
    const { worker, oauth } = await start();
    const response = await oauth.post((await oauth.start()).url, {
      decision: "deny",
      key: worker.key,
    });
    const { searchParams } = new URL(response.headers.get("location"));
    expect(Object.fromEntries(searchParams)).toEqual({
      error: "access_denied",
      state: "the-state",
      iss: worker.url,
    });
  });

  test.each([
    ["an unknown client", { client_id: "nobody" }],
    ["a very long client ID", { client_id: "é".repeat(400) }],
    ["a URL as client ID, without the flag", { client_id: "https://localhost/client.json" }],
    ["an unregistered redirect", { redirect_uri: "https://other.test/callback" }],
    ["no PKCE", { code_challenge: "", code_challenge_method: "" }],
    ["plain PKCE", { code_challenge_method: "plain" }],
    ["another server's resource", { resource: "https://other.test/mcp" }],
  ])("refuses %s, and redirects nowhere", async (_what, params) => {
    const { worker, oauth } = await start();
    const { url } = await oauth.start(params, { token_endpoint_auth_method: "client_secret_post" });
    for (const response of [await worker.fetch(url), await oauth.consent(url, worker.key)]) {
      expect([response.status, response.headers.get("location")]).toEqual([400, null]);
      expect(await response.text()).toContain("cannot be connected");
    }
  });
});

describe("real clients", () => {
  test.each(["/mcp/", "/mcp?x=1", "/", ""])("Claude may name the resource %j", async (path) => {
    const { worker, oauth, whoami } = await start();
    const resource = worker.url + path;
    const tokens = await oauth.signIn(worker.key, { resource });
    const { access_token } = await (await oauth.refresh(tokens, { resource })).json();
    expect((await whoami(access_token, "/mcp/")).status).toBe(200);
  });

  test.each([
    "cursor://anysphere.cursor-mcp/oauth/callback",
    "vscode://saoudrizwan.claude-dev/mcp-auth/callback",
    "windsurf://localhost/callback",
    "com.example.app:/oauth",
  ])("an app signs in through %s, which is not shown as a web site", async (redirect_uri) => {
    const { worker, oauth, whoami } = await start();
    const metadata = { redirect_uris: [redirect_uri] };
    const page = await worker.fetch((await oauth.start({ redirect_uri }, metadata)).url);
    const scheme = redirect_uri.split(":")[0];
    expect(await page.text()).toContain(`<strong>the app that opens ${scheme}: links</strong>`);
    const { access_token, location } = await oauth.signIn(worker.key, { redirect_uri }, metadata);
    expect(location).toContain(`${redirect_uri}?code=`);
    expect((await whoami(access_token)).status).toBe(200);
  });

  test.each(["ftp://app.test/", "microsoft-edge:http://app.test/", "http://app.test/"])(
    "%s is no callback",
    async (redirect_uri) => {
      const { worker, oauth } = await start();
      const metadata = { redirect_uris: [CALLBACK, redirect_uri] };
      const { url } = await oauth.start({ redirect_uri }, metadata);
      expect((await oauth.consent(url, worker.key)).status).toBe(400);
    },
  );

  test("a registration may have null and empty fields", async () => {
    const { oauth } = await start();
    const unset = { client_uri: "", logo_uri: null, contacts: null, grant_types: null };
    expect((await oauth.register(unset)).status).toBe(201);
  });

  test.each(["client_secret_basic", "client_secret_post", "none"])(
    "a client of the method %s may send its credentials in the header, the form or both",
    async (token_endpoint_auth_method) => {
      const { oauth } = await start();
      const registered = await oauth.register({ token_endpoint_auth_method });
      const { client_id, client_secret = "" } = await registered.json();
      const basic = (secret) => ({ authorization: `Basic ${btoa(`${client_id}:${secret}`)}` });
      // Revoking a token takes the same credentials as getting one, and answers 200 for any token.
      const status = async (form, headers) =>
        (await oauth.token({ token: "a:b:c", ...form }, headers)).status;
      expect([
        await status({}, basic(client_secret)),
        await status({ client_id }, basic(client_secret)),
        await status({ client_id, client_secret }, basic(client_secret)),
        await status({ client_id, client_secret }),
        await status({ client_id }, basic("wrong")),
        await status({ client_id: "another" }, basic(client_secret)),
        await status({ client_id }),
      ]).toEqual([200, 200, 200, 200, 401, 400, client_secret ? 401 : 200]);
    },
  );

  test("a refresh token may be presented twice, until its successor is used", async () => {
    const { worker, oauth, whoami } = await start();
    const tokens = await oauth.signIn(worker.key);
    await oauth.refresh(tokens);
    const again = await (await oauth.refresh(tokens)).json();
    expect((await whoami(again.access_token)).status).toBe(200);
    expect((await oauth.refresh({ ...tokens, ...again })).status).toBe(200);
    expect((await oauth.refresh(tokens)).status).toBe(400);
  });

  test("two users of one hosted client and one key do not sign each other out", async () => {
    const { worker, oauth, whoami } = await start();
    const first = await oauth.signIn(worker.key);
    await oauth.signIn(worker.key, { client_id: first.client_id });
    expect((await whoami(first.access_token)).status).toBe(200);
  });

  test("a client may be a metadata document, under the flag that makes fetching it safe", async () => {
    const { worker, oauth, whoami } = await start();
    const client_id = "https://localhost/client.json";
    vi.stubGlobal("Cloudflare", { compatibilityFlags: { global_fetch_strictly_public: true } });
    vi.stubGlobal("fetch", async (url) =>
      url === client_id
        ? Response.json({ client_id, client_name: "Hosted", redirect_uris: [CALLBACK] })
        : new Response(null, { status: 404 }),
    );
    const page = await worker.fetch((await oauth.start({ client_id })).url);
    expect(await page.text()).toContain("published by localhost");
    const { access_token } = await oauth.signIn(worker.key, { client_id });
    expect((await whoami(access_token)).status).toBe(200);
    const missing = await oauth.start({ client_id: "https://localhost/missing.json" });
    expect((await worker.fetch(missing.url)).status).toBe(400);
  });
});
