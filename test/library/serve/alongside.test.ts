import { createExecutionContext } from "cloudflare:test";
import { env, WorkerEntrypoint } from "cloudflare:workers";
import { Hono } from "hono";
import {
  connection,
  createCatalog,
  createExecutor,
  createWorker,
  oauthRoutes,
  service,
  tool,
} from "toolpost";
import { expect, test } from "vitest";

const toolpost = createWorker({ services: [], auth: "none", basePath: "/api/tools" });
const mine = () => new Response("mine", { status: 418 });

class Site extends WorkerEntrypoint {
  async fetch() {
    return mine();
  }
}

const asHandler = (own) => (request) =>
  toolpost.alongside(own).fetch(request, env, createExecutionContext());
const asClass = (own) => (request) =>
  new (toolpost.alongside(own))(createExecutionContext(), env).fetch(request);

test.each([
  ["an object", asHandler({ fetch: mine }), 418],
  ["a Hono app", asHandler(new Hono().all("*", mine)), 418],
  ["a class", asClass(Site), 418],
  ["a Worker with no fetch", asHandler({ scheduled() {} }), 404],
])("%s keeps each path that is not Toolpost's", async (_, fetch, own) => {
  const status = async (path) => (await fetch(new Request(`https://worker.test${path}`))).status;
  for (const path of ["/", "/health", "/api", "/api/toolshed", "/console/a", "/oauth/callback"]) {
    expect([path, await status(path)]).toEqual([path, own]);
  }
  for (const path of ["/api/tools/tools", "/api/tools/tools/", "/toolpost", "/toolpost/health"]) {
    expect([path, await status(path)]).toEqual([path, 200]);
  }
  expect(await status("/api/tools/nope")).toBe(404);
});

test("a Worker keeps its other handlers", () => {
  const queue = () => {};
  expect(toolpost.alongside({ fetch: mine, queue }).queue).toBe(queue);
});

const SIGN_IN = ["/oauth/sign-in", "/oauth/session", "/oauth/callback"];
const SERVER = ["/oauth/authorize", "/oauth/token", "/.well-known/oauth-authorization-server"];
const RESOURCE = "/.well-known/oauth-protected-resource/mcp";
const NOTES = ["/oauth/connect/notes", "/oauth/callback/notes", "/oauth/client/notes"];
const NEVER = ["/oauth/callback/google", "/oauth/connect", "/oauth/session/notes"];

const jwt = { issuer: "https://issuer.test", audience: "tools", grants: () => [] };
const withNotes = (options) => ({
  services: [
    service("notes", {
      connection: connection("notes", options),
      tools: { read: tool({ description: "Read.", effect: "read", run() {} }) },
    }),
  ],
});

test.for([
  ["nothing", {}, []],
  ["an OAuth store", { hasStore: true }, [...SERVER, RESOURCE]],
  ["an OAuth store but no auth", { hasStore: true, auth: "none" }, []],
  ["JWTs", { auth: { jwt } }, [RESOURCE]],
  [
    "sign-in",
    { auth: { jwt: () => ({ ...jwt, signIn: { clientId: "a" } }) } },
    [...SIGN_IN, RESOURCE],
  ],
  ["a pasted token", withNotes({ type: "token" }), NOTES.slice(0, 1)],
  ["OAuth", withNotes({ type: "oauth", issuer: jwt.issuer, clientId: "a" }), NOTES.slice(0, 2)],
  ["an MCP server", withNotes({ type: "mcp", url: "https://mcp.test" }), NOTES],
])("with %s, only the OAuth routes in use are taken", async ([, options, expected]) => {
  const { hasStore, services = [], auth } = options;
  const bindings = { ...env, OAUTH_KV: hasStore && env.OAUTH_KV };
  if (!hasStore) delete bindings.OAUTH_KV;
  const routes = oauthRoutes(createExecutor(createCatalog({ services }), { auth }));
  for (const worker of [
    createWorker({ services, auth }).alongside({ fetch: mine }),
    new Hono().route("/", routes).all("*", mine),
  ]) {
    const taken = [];
    for (const path of [...SIGN_IN, ...SERVER, RESOURCE, ...NOTES, ...NEVER]) {
      const method = /token|session/.test(path) ? "POST" : "GET";
      // Over plain HTTP each route refuses before it would ask an issuer.
      const request = new Request(`http://worker.test${path}`, { method });
      const { status } = await worker.fetch(request, bindings, createExecutionContext());
      if (status !== 418) taken.push(path);
    }
    expect(taken).toEqual(expected);
  }
});
