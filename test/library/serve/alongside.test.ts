import { createExecutionContext } from "cloudflare:test";
import { env, WorkerEntrypoint } from "cloudflare:workers";
import { Hono } from "hono";
import { createWorker } from "toolpost";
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
