import { env } from "cloudflare:workers";
import {
  agent,
  compatible,
  createCatalog,
  createExecutor,
  createMcpServer,
  createWorker,
  service,
} from "toolpost";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";

const run = () => 1;
const t = { description: "d", effect: "read", run };
const jwt = { jwks: "https://login.test/keys", issuer: "i", audience: "a", grants: () => [] };
const withService = (fields) => createWorker({ services: [service("s", fields)] });
const withTool = (fields) => withService({ tools: { t: { ...t, ...fields } } });
const withAgent = (fields) =>
  createWorker({ agents: [agent("a", { instructions: "", model: "m", ...fields })] });
const withPrompt = (fields) =>
  withService({ prompts: { p: { description: "d", get: run, ...fields } } });
const withResource = (fields) =>
  withService({ resources: { r: { description: "d", uri: "s://r", read: run, ...fields } } });
const executorWith = (options) => createExecutor(createCatalog({}), options);
const serverWith = (options) =>
  createMcpServer(executorWith(), { caller: { id: "a", grants: [] }, env, ...options });

class Base {
  beforeToolcall() {}
}
class Inherited extends Base {
  afterToolCall() {}
}

test.each([
  ["retension", "retention", createWorker, { retension: { days: 1 } }],
  ["hook", "hooks", createWorker, { hook: {} }],
  ["basepath", "basePath", createWorker, { basepath: "/api" }],
  ["retention.day", "days", createWorker, { retention: { day: 1 } }],
  ["limits.maxturns", "maxTurns", createWorker, { limits: { maxturns: 1 } }],
  ["hooks.beforeToolcall", "beforeToolCall", createWorker, { hooks: { beforeToolcall: run } }],
  ["hooks.beforeToolcall", "beforeToolCall", createWorker, { hooks: new Inherited() }],
  ["hooks.after", "afterToolCall", withService, { hooks: { after: run } }],
  ["hooks.beforeToolcall", "beforeToolCall", withAgent, { hooks: new Base() }],
  ["refesh", "refresh", createWorker, { auth: { identify: run, refesh: run } }],
  ["audiences", "audience", createWorker, { auth: { jwt: { ...jwt, audiences: [] } } }],
  ["service", "services", createCatalog, { service: [] }],
  ["origin", "origins", executorWith, { origin: [] }],
  ["services", "service", serverWith, { services: ["s"] }],
  ["hook", "hooks", withService, { hook: {} }],
  ["requireApproval", "approval", withTool, { requireApproval: true }],
  ["retry.delay", "delayMs", withTool, { retry: { delay: 1 } }],
  ["maxturns", "maxTurns", withAgent, { maxturns: 1 }],
  ["settings.maxTokens", "maxOutputTokens", withAgent, { settings: { maxTokens: 1 } }],
  ["inputs", "input", withPrompt, { inputs: {} }],
  ["mimetype", "mimeType", withResource, { mimetype: "text/csv" }],
  ["baseURL", "baseUrl", compatible, { baseURL: "https://llm.test" }],
  ["modle", "model", testWorker, { modle: {} }],
])("%s stops the Worker, and %s is offered (%#)", async (name, meant, start, options) => {
  await expect(async () => start(options)).rejects.toThrow(`"${name}" (did you mean "${meant}"?)`);
});

test.each([
  ['"hooks" (it takes services, agents, description)', createCatalog, { hooks: {} }],
  [
    '"hooks.onWaiting" (it is a hook of the Worker alone)',
    withAgent,
    { hooks: { onWaiting: run } },
  ],
  [
    '"hooks.guard" (it takes',
    withService,
    {
      hooks: new (class {
        guard() {}
      })(),
    },
  ],
  ['"toString"', withService, { toString: run }],
  ["hooks must be an object", createWorker, { hooks: [{ beforeToolCall: run }] }],
  ["hooks must be an object", createWorker, { hooks: Base }],
  ["hooks.onEvent must be a function", createWorker, { hooks: { onEvent: "https://log.test" } }],
  ["hooks.mayDecide must be a function", createWorker, { hooks: { mayDecide: false } }],
  ["hooks.beforeToolCall must be a function", withAgent, { hooks: { beforeToolCall: [run] } }],
  ["hooks.afterToolCall must be a function", withService, { hooks: { afterToolCall: {} } }],
  ["not to a copy", createWorker, { services: [{ ...service("s", { tools: { t } }), hooks: {} }] }],
])("an option that would do nothing stops the Worker: %s", (message, start, options) => {
  expect(() => start(options)).toThrow(message);
});

test("hooks may be an instance with state and helpers of its own", async () => {
  class Quota {
    toolCalls = 0;
    isSpent() {
      return ++this.toolCalls > 1;
    }
    beforeToolCall() {
      if (this.isSpent()) return { block: "Spent." };
    }
  }
  const services = [service("s", { tools: { t } })];
  const { api } = await testWorker({ services, hooks: new Quota() });
  expect([(await api("tools/s.t", {})).status, (await api("tools/s.t", {})).status]).toEqual([
    200, 403,
  ]);
});

test("options of a JWT that come from env are checked when they are read", async () => {
  const { api } = await testWorker({ auth: { jwt: () => ({ ...jwt, isuer: "i" }) } });
  const { body } = await api("me", undefined, { key: "a.b.c" });
  expect(body.error).toMatchObject({
    code: "misconfigured",
    message: expect.stringContaining('"isuer"'),
  });
});
