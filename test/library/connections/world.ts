// An issuer and a service behind `fetch`, which can fail in ways that a real one does only by chance.
// test/browser/accounts.test.ts goes the same ways with oidc-provider.
import { listDurableObjectIds, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { hash } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { agent, connection, service, TokenRefused, tool } from "toolpost";
import { testWorker } from "toolpost/testing";
import { onTestFinished, vi } from "vitest";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { dumpTables, QUICK } from "../support.ts";

export const ISSUER = "https://issuer.test";
export const OAUTH = {
  type: "oauth",
  issuer: ISSUER,
  clientId: "worker",
  clientSecret: "{{CLIENT_SECRET}}",
  scopes: ["notes"],
};
export const CLIENT_SECRET = "the-client-secret";

let keys;

/** Refresh tokens rotate, and each code and refresh token works once. */
export function startWorld() {
  const grants = new Map();
  const refuse = (error) => Response.json({ error }, { status: 400 });
  const issue = (kind, grant) => {
    const token = `secret-${kind}-${crypto.randomUUID()}`;
    grants.set(token, grant);
    return token;
  };
  const take = (token) => [grants.get(token), grants.delete(token)][0];

  const world = {
    isDown: false,
    lifetime: 3600,
    /** Claims by person. Whoever is deleted from here is no longer vouched for. */
    people: { ann: {}, bob: {} },
    /** Over those of its discovery document, and of each ID token. */
    metadata: {},
    claims: {},
    /** Each form that the token endpoint got, and each token that was revoked. */
    asked: [],
    revoked: [],
    /** `person: what`, for each request that the service carried out. */
    served: [],
    beforeAnswer() {},
    tokensFor: (sub, more) => ({
      token: issue("access", { sub, ...more }),
      refreshToken: issue("refresh", { sub, ...more }),
    }),
    grantOf: (request) => grants.get(request.headers.get("authorization")?.slice(7)),
    /** Ends the access tokens, or with `refresh` the refresh tokens. */
    expire(kind = "access") {
      for (const token of grants.keys()) if (token.includes(kind)) grants.delete(token);
    },
    /** What a person does at the issuer: gives the address that the browser is sent back to. */
    allow(location, sub) {
      const asked = Object.fromEntries(new URL(location).searchParams);
      const answer = { code: issue("code", { ...asked, sub }), state: asked.state, iss: ISSUER };
      return `${asked.redirect_uri}?${new URLSearchParams(answer)}`;
    },
    async sign(claims) {
      keys ??= await generateKeyPair("RS256");
      return new SignJWT({ iss: ISSUER, ...claims })
        .setProtectedHeader({ alg: "RS256" })
        .setIssuedAt()
        .setExpirationTime(claims.exp ?? "10m")
        .sign(keys.privateKey);
    },
    routes: {
      "issuer.test/.well-known/openid-configuration": () => ({
        issuer: ISSUER,
        ...Object.fromEntries(
          ["authorization", "token", "revocation", "registration", "userinfo"].map((name) => [
            `${name}_endpoint`,
            `${ISSUER}/${name}`,
          ]),
        ),
        jwks_uri: `${ISSUER}/keys`,
        response_types_supported: ["code"],
        subject_types_supported: ["public"],
        id_token_signing_alg_values_supported: ["RS256"],
        scopes_supported: ["openid", "offline_access"],
        authorization_response_iss_parameter_supported: true,
        ...world.metadata,
      }),
      "issuer.test/keys": async () => ({ keys: [await exportJWK(keys.publicKey)] }),
      "issuer.test/registration": async (request) => ({
        ...(await request.json()),
        client_id: "registered",
      }),
      "issuer.test/userinfo": (request) => {
        const { sub } = world.grantOf(request);
        return { sub, ...world.people[sub] };
      },
      async "issuer.test/revocation"(request) {
        const token = (await request.formData()).get("token");
        world.revoked.push(token);
        grants.delete(token);
        return {};
      },
      async "issuer.test/token"(request) {
        const form = Object.fromEntries(await request.formData());
        const basic = atob(request.headers.get("authorization")?.slice(6) ?? "").split(":");
        const [id, secret] = basic.map(decodeURIComponent);
        const client = form.client_id ?? id;
        world.asked.push({ ...form, client });
        if (client === "worker" && (form.client_secret ?? secret) !== CLIENT_SECRET) {
          return refuse("invalid_client");
        }
        const grant = take(form.code ?? form.refresh_token);
        const challenge = form.code && hash("sha256", form.code_verifier, "base64url");
        if (!world.people[grant?.sub] || (challenge && challenge !== grant.code_challenge)) {
          return refuse("invalid_grant");
        }
        const { sub, nonce, scope = "" } = grant;
        const { token, refreshToken } = world.tokensFor(sub, { scope });
        const isSignIn = scope.includes("openid");
        await world.beforeAnswer();
        return {
          token_type: "Bearer",
          access_token: token,
          refresh_token: isSignIn && !scope.includes("offline_access") ? undefined : refreshToken,
          expires_in: world.lifetime,
          id_token: isSignIn
            ? await world.sign({ sub, aud: client, nonce, ...world.claims })
            : undefined,
        };
      },
      async "notes.test/"(request) {
        const sub = world.grantOf(request)?.sub;
        if (!sub) return new Response(null, { status: 401 });
        world.served.push(`${sub}: ${await request.text()}`);
        return { sub };
      },
    },
  };

  vi.stubGlobal("fetch", async (url, init) => {
    const request = new Request(url, init);
    const { host, pathname } = new URL(request.url);
    await scheduler.wait(1);
    if (world.isDown && host === "issuer.test") return new Response("Down.", { status: 503 });
    const answer = await world.routes[host + pathname]?.(request);
    if (answer instanceof Response) return answer;
    return answer ? Response.json(answer) : new Response(null, { status: 404 });
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  return world;
}

/** A service `notes` on this connection, and an agent `a` that has it. */
export function notesOn(options, more = {}) {
  async function run({ text = "" }, { token }) {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch("https://notes.test/", { method: "POST", headers, body: text });
    if (response.status === 401) throw new TokenRefused();
    return (await response.json()).sub;
  }
  const all = {
    read: { effect: "read" },
    add: { effect: "write" },
    share: { effect: "write", approval: true },
    ...more,
  };
  const tools = Object.entries(all).map(([name, fields]) => [
    name,
    tool({ description: name, effect: "read", run, ...fields }),
  ]);
  const notes = service("notes", {
    connection: connection("notes", options),
    tools: Object.fromEntries(tools),
  });
  return {
    services: [notes],
    agents: [agent("a", { instructions: "Help.", model: "offline/demo", tools: [notes] })],
  };
}

const USER = ["call:notes.*", "run:a"];
export const ENV = {
  CLIENT_SECRET,
  API_KEYS: apiKeys({ ann: USER, bob: USER, runner: ["run:a"], stranger: ["call:other.*"] }),
};

export async function startNotes(options = OAUTH, { tools, ...more } = {}) {
  const world = startWorld();
  const worker = await testWorker({ ...notesOn(options, tools), limits: QUICK, env: ENV, ...more });
  const as = (id) => {
    const key = id === "admin" ? worker.key : keyOf(id);
    const api = (path, body, options) => worker.api(path, body, { key, ...options });
    return {
      api,
      call: async (name, text, options) =>
        (await api(`tools/notes.${name}`, { text }, options)).body,
      put: (tokens = world.tokensFor(id)) => api("connections/notes", tokens, { method: "PUT" }),
      drop: () => api("connections/notes", undefined, { method: "DELETE" }),
      standing: async () => (await api("connections")).body.connections[0],
    };
  };
  return { world, worker, as, ann: as("ann"), bob: as("bob") };
}

/** Requests with one browser's cookies. With `form`, as a page of the Worker posts it. */
export function browserAt(worker) {
  const cookies = new Map();
  return async (url, form, init) => {
    const cookie = Array.from(cookies, (pair) => pair.join("=")).join("; ");
    const response = await worker.fetch(url, {
      ...(form && { method: "POST", body: new URLSearchParams(form) }),
      ...init,
      headers: { cookie, ...(form && { origin: worker.url }), ...init?.headers },
      redirect: "manual",
    });
    const { status, headers } = response;
    for (const line of headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) cookies.set(name, value);
      else cookies.delete(name);
    }
    return { status, headers, location: headers.get("location"), text: await response.text() };
  };
}

/** All that every object and the OAuth store hold, as text. */
export async function allStorage() {
  const dumps = [];
  for (const namespace of [env.SESSIONS, env.DIRECTORY]) {
    for (const id of await listDurableObjectIds(namespace)) {
      const dump = (_, { storage }) => [dumpTables(storage), [...storage.kv.list()]];
      dumps.push(await runInDurableObject(namespace.get(id), dump));
    }
  }
  for (const key of (await env.OAUTH_KV.list()).keys) {
    dumps.push(key, await env.OAUTH_KV.get(key.name));
  }
  return JSON.stringify(dumps);
}
