// Real answers of every operation, against the schemas in openapi.json.
import { Validator } from "@cfworker/json-schema";
import { askUser, later, service, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { mapSchema } from "../../../../src/schema/walk.ts";
import { shop, track } from "../../auth/fixtures.ts";
import { inboxOf } from "../../support.ts";

/** The document leaves objects open for later releases. Here a field that it lacks is a fault. */
function closed(schema) {
  return mapSchema(schema, (node) =>
    node.type === "object" && node.properties ? { additionalProperties: false, ...node } : node,
  );
}

async function described(worker) {
  const { paths, components } = (await worker.api("openapi.json")).body;
  const schemas = Object.entries(components.schemas).map(([name, one]) => [name, closed(one)]);
  const problemsOf = (schema, value) => {
    const root = structuredClone({
      ...schema,
      components: { schemas: Object.fromEntries(schemas) },
    });
    return new Validator(root, "2020-12").validate(value).errors.slice(-1);
  };
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      method: method.toUpperCase(),
      pattern: new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`),
    })),
  );
  return { problemsOf, routes: operations.filter((operation) => !operation["x-effect"]) };
}

test("every operation's real answers fit its response schema", async () => {
  const model = scriptedModel([[["orders.whoami"]], "Done."]);
  const { definitions } = shop({ track });
  let callbackUrl;
  const begin = (_, ctx) => {
    callbackUrl = ctx.callbackUrl;
    return later();
  };
  const render = tool({ description: "Render.", effect: "write", deferred: {}, run: begin });
  definitions.services.push(service("slow", { tools: { render, ask: askUser } }));
  const worker = await testWorker({
    ...definitions,
    model,
    limits: { retryDelayMs: 1, recoveryMs: 100 },
  });
  const { problemsOf, routes } = await described(worker);
  const succeeded = new Set();

  async function check(expected, path, body, options = {}) {
    const { status, headers, body: answer } = await worker.api(path, body, options);
    expect([path, status]).toEqual([path, expected]);
    const method = options.method ?? (body ? "POST" : "GET");
    const { operationId, responses } = routes.find(
      (route) => route.method === method && route.pattern.test(`/${path.split("?")[0]}`),
    );
    if (status < 300) succeeded.add(operationId);
    const response = responses[status] ?? responses[status < 300 ? "2XX" : "default"];
    if (status === 204) return expect(response).toEqual({ description: "Done." });

    const media = response.content[headers.get("content-type").split(";")[0]];
    const data = media.schema.properties?.data;
    const events = data && Array.from(answer.matchAll(/^data: (\{.*)$/gm));
    const values = events ? events.map(([, json]) => JSON.parse(json)) : [answer];
    expect(values.length).toBeGreaterThan(0);
    const schema = data ? (data.anyOf?.[0] ?? data).contentSchema : media.schema;
    for (const value of values) expect([path, problemsOf(schema, value)]).toEqual([path, []]);
    return answer;
  }

  for (const path of [
    ...["tools", "tools?format=openai", "tools?format=markdown", "agents", "me", "openapi.json"],
    ...["prompts", "prompts?name=orders.greet", "resources", "resources?uri=orders://terms"],
    ...["complete?name=orders.greet&argument=tone", "models", "models/clerk"],
  ]) {
    await check(200, path);
  }
  await check(204, "connections/carrier", { token: "t" }, { method: "PUT" });
  await check(200, "connections");
  await check(204, "connections/carrier", undefined, { method: "DELETE" });
  await check(404, "calls/nothing");
  await check(404, "models/nobody");

  const inSession = { headers: { "x-session-id": "s" } };
  const { callId: edited } = await check(202, "tools/orders.pay", { cents: 1 }, inSession);
  const { callId: rejected } = await check(202, "tools/orders.pay", { cents: 2 });
  const { callId: lost } = await check(424, "tools/orders.lose", {});
  await check(400, "tools/orders.pay", { cents: "many" });
  await expect.poll(() => inboxOf(worker)).toHaveLength(3);
  await check(200, "calls?limit=2");
  await check(200, `calls/${edited}/messages`);
  await check(200, `calls/${edited}/approve`, { input: { cents: 3 }, comment: "Less." });
  await check(200, `calls/${rejected}/reject`, { reason: "No." });
  await check(200, `calls/${lost}/resolve`, { status: "ok" });
  await check(200, `calls/${lost}`);
  await check(204, `calls/${lost}`, undefined, { method: "DELETE" });
  const { callId: asked } = await check(202, "tools/slow.ask", { question: "Sure?" });
  await check(200, `calls/${asked}/answer`, { answer: "Yes." });
  const { callId: deferred } = await check(202, "tools/slow.render", {});
  await check(200, `calls/${deferred}/cancel`, {});
  await check(200, callbackUrl.slice(callbackUrl.indexOf("calls/")), { done: true });

  const rpc = (id, method) => ({ jsonrpc: "2.0", id, method });
  await check(200, "execute", [rpc(1, "orders.whoami"), rpc(2, "orders.pay"), rpc(3, "nope")]);
  await check(204, "execute", rpc(undefined, "orders.whoami"));
  await check(400, "execute", []);

  const run = { agent: "clerk", input: [{ type: "text", text: "Hello." }] };
  await check(202, "runs", { ...run, mode: "background" });
  await check(200, "sessions/s/runs", { ...run, runId: "r" });
  await check(200, "sessions/s/runs", { ...run, mode: "stream" });
  for (const path of ["", "/messages", "/runs?limit=1", "/calls", "/runs/r"]) {
    await check(200, `sessions/s${path}`);
  }
  await check(200, "sessions/s/runs/r/events");
  await check(200, "sessions/s/events?until=idle");
  await check(200, "sessions/s/runs/r/trace");
  await check(200, "sessions/s/runs/r/cancel", {});
  expect((await check(200, "sessions")).sessions).not.toEqual([]);
  await check(200, "sessions/s/schedules", {
    ...run,
    cron: "@yearly",
    zone: "UTC",
    scheduleId: "y",
  });
  await check(200, "sessions/s/schedules");
  await check(200, "sessions/s/schedules/y");
  await check(204, "sessions/s/schedules/y", undefined, { method: "DELETE" });
  expect((await check(200, "history")).calls).not.toEqual([]);
  await check(200, "budgets");
  await check(200, "changes?until=idle");
  for (const by of ["tool", "model"]) {
    expect((await check(200, `usage?by=${by}`)).rows).not.toEqual([]);
  }
  await check(200, "sessions/s/reset", {});
  await check(204, "sessions/s", undefined, { method: "DELETE" });

  await check(200, "keys", { id: "ci", grants: [], tenant: "acme", attributes: { plan: "pro" } });
  await check(200, "keys/ci/rotate", { overlapSeconds: 60 });
  await check(200, "keys");
  await check(200, "owners/key%3Aacme%2Fci", undefined, { method: "DELETE" });
  await check(204, "keys/ci", undefined, { method: "DELETE" });

  const message = { id: "m", role: "user", parts: [{ type: "text", text: "Hello." }] };
  await check(200, "chat/ui/clerk", { id: "page", messages: [message] });
  await check(200, "chat/ui/clerk/page/messages");
  await check(204, "chat/ui/clerk/page/stream");
  await check(200, "chat/ui/clerk/page/cancel", {});

  const chat = { model: "clerk", messages: [{ role: "user", content: "Hello." }] };
  await check(200, "chat/completions", chat);
  await check(200, "chat/completions", {
    ...chat,
    stream: true,
    stream_options: { include_usage: true },
  });

  expect([...succeeded].sort()).toEqual(routes.map((route) => route.operationId).sort());
});

test("an answer with a missing, wrong or undescribed field does not fit", async () => {
  const { problemsOf } = await described(await testWorker(shop().definitions));
  const me = { $ref: "#/components/schemas/Me" };
  expect(problemsOf(me, { id: "a", grants: [] })).toEqual([]);
  for (const wrong of [{ id: "a" }, { id: 1, grants: [] }, { id: "a", grants: [], more: 1 }]) {
    expect(problemsOf(me, wrong)).toHaveLength(1);
  }
});
