// What the tests of identity, limits and tracing have in common.
import { hash } from "node:crypto";
import { agent, connection, createCatalog, createExecutor, service, tool } from "toolpost";
import * as z from "zod";
import { createApp } from "../../../src/worker.ts";

export const BASE = "/agents/api/v1";

export const keyOf = (id) => `the-secret-key-of-${id}`;

/** `API_KEYS` for `{ id: grants }`, or `{ id: { grants, tenant, attributes } }`. */
export const apiKeys = (grantsById) =>
  JSON.stringify(
    Object.entries(grantsById).map(([id, given]) => ({
      id,
      sha256: hash("sha256", keyOf(id)),
      ...(Array.isArray(given) ? { grants: given } : given),
    })),
  );

export const bearer = (key) => (key === undefined ? {} : { authorization: `Bearer ${key}` });

/** A tool for `shop` that needs the connection `carrier`. */
export const track = tool({
  description: "A read with the caller's own account.",
  effect: "read",
  connection: connection("carrier", { type: "token" }),
  run: () => "On its way.",
});

/** Two services and an agent. `paid` lists the payments that really happened. */
export function shop(moreTools = {}) {
  const paid = [];
  const orders = service("orders", {
    description: "Orders.",
    tools: {
      whoami: tool({
        description: "The caller.",
        effect: "read",
        run: (_input, { caller }) => caller,
      }),
      pay: tool({
        description: "Pay, with approval.",
        input: z.object({ cents: z.int().default(1) }),
        effect: "write",
        approval: true,
        run({ cents }, { caller }) {
          paid.push({ cents, by: caller.id });
          return { cents };
        },
      }),
      lose: tool({
        description: "A change that never answers.",
        effect: "write",
        run() {
          throw new Error("The line went dead.");
        },
      }),
      ...moreTools,
    },
    prompts: {
      greet: {
        description: "A greeting.",
        input: z.object({ tone: z.enum(["warm"]).optional() }),
        get: () => "Hello.",
      },
    },
    resources: {
      terms: { uri: "orders://terms", description: "Terms.", read: () => "Terms." },
      receipt: { uri: "orders://receipts/{id}", description: "A receipt.", read: ({ id }) => id },
    },
  });
  const orders2 = service("orders2", {
    description: "A service whose name begins with another's.",
    tools: { ping: tool({ description: "Ping.", effect: "read", run: () => "pong" }) },
  });
  const clerk = agent("clerk", { instructions: "Help.", model: "offline/demo", tools: [orders] });
  return { paid, definitions: { services: [orders, orders2], agents: [clerk] } };
}

/** One MCP request of the 2025 era, or with `modern` of the 2026 one. */
export async function mcp(
  worker,
  key,
  method,
  params = {},
  { path = "/mcp", modern = false } = {},
) {
  const version = modern ? "2026-07-28" : "2025-11-25";
  const name = params.name ?? params.uri ?? params.taskId;
  const _meta = {
    ...(modern && {
      "io.modelcontextprotocol/protocolVersion": version,
      "io.modelcontextprotocol/clientCapabilities": {},
    }),
    ...params._meta,
  };
  const response = await worker.fetch(path, {
    method: "POST",
    headers: {
      ...bearer(key),
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": version,
      ...(modern && { "mcp-method": method }),
      ...(modern && name && { "mcp-name": name }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
  });
  const text = await response.text();
  const json =
    text
      .match(/^data: .+$/gm)
      ?.at(-1)
      ?.slice(6) ?? text;
  return { status: response.status, headers: response.headers, ...JSON.parse(json || "{}") };
}

export const CALLBACK = "https://app.test/callback";
const VERIFIER = "a-code-verifier-that-is-long-enough-for-pkce-0123456789";

/** The steps of an OAuth client, one by one. */
export function oauthSteps(worker) {
  const post = (path, fields, headers) =>
    worker.fetch(path, { method: "POST", body: new URLSearchParams(fields), headers });
  const steps = {
    register: (metadata, headers) =>
      worker.fetch("/oauth/register", {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify({
          client_name: "Test app",
          redirect_uris: [CALLBACK],
          token_endpoint_auth_method: "none",
          ...metadata,
        }),
      }),
    async start(params = {}, metadata = {}) {
      const client_id =
        params.client_id ?? (await (await steps.register(metadata)).json()).client_id;
      const query = new URLSearchParams({
        client_id,
        response_type: "code",
        redirect_uri: CALLBACK,
        state: "the-state",
        code_challenge: hash("sha256", VERIFIER, "base64url"),
        code_challenge_method: "S256",
        ...params,
      });
      return { client_id, url: `/oauth/authorize?${query}` };
    },
    consent: (url, key, headers) => post(url, { key, decision: "approve" }, headers),
    post,
    token: (fields, headers) => post("/oauth/token", fields, headers),
    async signIn(key, params = {}, metadata = {}) {
      const { client_id, url } = await steps.start(params, metadata);
      const location = (await steps.consent(url, key)).headers.get("location");
      const response = await steps.token({
        grant_type: "authorization_code",
        code: new URL(location).searchParams.get("code"),
        code_verifier: VERIFIER,
        redirect_uri: CALLBACK,
        client_id,
        ...params,
      });
      return { client_id, location, ...(await response.json()) };
    },
    refresh: ({ client_id, refresh_token }, more) =>
      steps.token({ grant_type: "refresh_token", client_id, refresh_token, ...more }),
  };
  return steps;
}

/** Every route of the app, as `METHOD /path`, with the API's base path left off. */
export function routesOf(definitions) {
  const { routes } = createApp(createExecutor(createCatalog(definitions)), {});
  return routes.map(
    ({ method, path }) => `${method} ${path.replace(`${BASE}/`, "").replace("{.+}", "")}`,
  );
}
