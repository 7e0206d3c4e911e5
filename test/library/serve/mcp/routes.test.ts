// The direct route is an optimisation: whatever it answers, the SDK route must answer alike.
import { env } from "cloudflare:workers";
import * as fc from "fast-check";
import {
  content,
  createCatalog,
  createExecutor,
  prompt,
  resource,
  service,
  ToolError,
} from "toolpost";
import { testWorker } from "toolpost/testing";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { answerDirectly } from "../../../../src/serve/mcp/direct.ts";
import { endpointOf } from "../../../../src/serve/mcp/endpoint.ts";
import { wellFormed } from "../../../../src/serve/mcp/message.ts";
import { answerWithSdk } from "../../../../src/serve/mcp/sdk.ts";
import { continueTrace } from "../../../../src/telemetry/trace.ts";
import { answerOf, ENVELOPE, keyOf, post, read, requestOf, withKeys, write } from "./support.ts";

const MODERN = "2026-07-28";
const REVISIONS = ["2025-03-26", "2025-06-18", "2025-11-25", MODERN];
const [VERSION, CLIENT, CAPABILITIES] = Object.keys(ENVELOPE);

/** The direct route leaves a request with a log level to the SDK. */
const ON_EACH_ROUTE = [{}, { "io.modelcontextprotocol/logLevel": "error" }];

const PLAIN_PARAMS = {
  "tools/list": {},
  "tools/call": { name: "s_echo" },
  initialize: { protocolVersion: "2025-11-25" },
  "server/discover": {},
  "notifications/initialized": {},
  "prompts/list": {},
  "prompts/get": { name: "s_hello" },
  "resources/read": { uri: "s://pages/1" },
};

const tools = {
  echo: read((input, { meta }) => ({ input, meta }), {
    input: z.object({ n: z.int().optional() }),
  }),
  list: read(() => [1], { output: z.array(z.number()) }),
  steps: read((_input, ctx) => [1, 1, 2].map((progress) => ctx.progress({ progress })).length),
  nothing: read(() => {}),
  blocks: read(() => content([{ type: "text", text: "é\n", stray: 1 }], 7)),
  fail: read(() => Promise.reject(new ToolError("No."))),
  pay: write(() => ({ id: 1 }), { output: z.object({ id: z.string() }) }),
  gated: write(() => 1, { approval: true }),
  routed: read(() => 1, { input: z.object({ n: z.int().meta({ "x-mcp-header": "N" }) }) }),
};
const prompts = {
  hello: prompt({
    description: "Greets.",
    input: z.object({ n: z.int().optional() }),
    get: ({ n }, { meta, mcp }) => JSON.stringify([n, meta, Boolean(mcp)]),
  }),
};
const resources = {
  page: resource({
    uri: "s://pages/{id}",
    description: "A page.",
    read: ({ id }) => (id === "bad" ? Promise.reject(new Error("No.")) : { 1: "One" }[id]),
  }),
};
const who = read(async (_input, { caller }) => scheduler.wait(5).then(() => caller.id));
const options = {
  services: [service("s", { tools, prompts, resources }), service("other", { tools: { who } })],
  env: withKeys({ ann: ["call:s.*"], bob: ["call:other.*"], cy: ["call:other.*"] }),
  limits: { bodyBytes: 10_000 },
};
const endpoint = endpointOf(createExecutor(createCatalog({ services: options.services })));
const scope = {
  caller: { id: "ann", grants: ["call:s.*"], source: "key" },
  env: { ...env, MCP_STATE_KEY: "a-secret-for-state" },
  trace: continueTrace(),
};

let worker;
beforeAll(async () => {
  worker = await testWorker(options);
});

const withoutIds = (answer) =>
  JSON.parse(JSON.stringify(answer).replace(/call_[\w-]+|\b[\da-f]{32}\b/g, "ID"));

/** Expects the Worker to answer as the SDK route alone does. */
async function compare(message) {
  const request = new Request(`${worker.url}/mcp`, { method: "POST", headers: message.headers });
  const body = wellFormed(message.body);
  const served = await answerOf(await post(worker, message, keyOf("ann")));
  const sdk = await answerOf(await answerWithSdk(endpoint, scope, request, body));
  expect(withoutIds(served), JSON.stringify(message)).toEqual(withoutIds(sdk));
  return {
    ...served,
    isDirect: Boolean(await answerDirectly(endpoint, scope, request, body)),
  };
}

describe("the direct route and the SDK route", () => {
  test.each(REVISIONS)("give the same results in %s", async (revision) => {
    const names = [
      "s_echo",
      "s.echo",
      "s_list",
      "s_nothing",
      "s_blocks",
      "s_fail",
      "s_pay",
      "s_gated",
    ];
    const requests = [
      requestOf(revision, "tools/list"),
      requestOf(revision, "tools/call", { name: "s_steps", _meta: { progressToken: 0 } }),
      ...names.map((name) => requestOf(revision, "tools/call", { name })),
      requestOf(revision, "tools/call", { name: "s_echo", arguments: { n: "x" } }),
      requestOf(revision, "tools/call", { name: "s_echo", arguments: { n: 1 }, _meta: { a: [1] } }),
      requestOf(revision, "tools/call", {
        name: "s_pay",
        _meta: { "toolpost/idempotencyKey": {} },
      }),
    ];
    for (const request of requests) {
      expect(await compare(request)).toMatchObject({ status: 200, result: {}, isDirect: true });
    }
    const ungranted = await compare(requestOf(revision, "tools/call", { name: "other_who" }));
    expect(ungranted.result.content[0].text).toMatch(/^forbidden: /);
  });

  test.each(REVISIONS)(
    "give the same handshakes, prompts and resources in %s",
    async (revision) => {
      const handshake =
        revision === MODERN
          ? [["server/discover"]]
          : [["initialize", { protocolVersion: revision }], ["ping"]];
      for (const [method, params] of [
        ...handshake,
        ...["prompts/list", "resources/list", "resources/templates/list"].map((list) => [list]),
        ["prompts/get", { name: "s_hello", arguments: { n: "2" }, _meta: { a: 1 } }],
        ["prompts/get", { name: "s_hello", arguments: { n: "x" } }],
        ["prompts/get", { name: "other_hello" }],
        ...["1", "2", "bad"].map((id) => ["resources/read", { uri: `s://pages/${id}` }]),
      ]) {
        const answer = await compare(requestOf(revision, method, params));
        expect(answer).toMatchObject({ status: 200, isDirect: true });
      }
    },
  );

  const call = requestOf(MODERN, "tools/call", { name: "s_echo" });
  const routed = requestOf(MODERN, "tools/call", { name: "s_routed", arguments: { n: 1 } });
  const withHeader = ({ headers, body }, name, value) => {
    const { [name]: _, ...others } = headers;
    return { headers: value === undefined ? others : { ...others, [name]: value }, body };
  };
  const withMeta = (_meta) => requestOf(MODERN, "tools/call", { name: "s_echo", _meta });

  test.each([
    ["no version header", withHeader(call, "mcp-protocol-version"), 400, -32020],
    ["another version header", withHeader(call, "mcp-protocol-version", "2025-11-25"), 400, -32020],
    ["no method header", withHeader(call, "mcp-method"), 400, -32020],
    ["another name header", withHeader(call, "mcp-name", "s_pay"), 400, -32020],
    ["no parameter header", routed, 400, -32020],
    ["another parameter header", withHeader(routed, "mcp-param-n", "2"), 400, -32020],
    ["bad capabilities", withMeta({ [CAPABILITIES]: { roots: 1 } }), 400, -32602],
    ["a nameless client", withMeta({ [CLIENT]: {} }), 400, -32602],
    [
      "a future revision",
      withHeader(withMeta({ [VERSION]: "2099-01-01" }), "mcp-protocol-version", "2099-01-01"),
      400,
      -32022,
    ],
    ["an ancient revision", requestOf("1999-01-01", "tools/list"), 400, -32000],
    ["an unknown tool", requestOf(MODERN, "tools/call", { name: "constructor" }), 200, -32602],
    ["an unknown method", requestOf(MODERN, "tools/run"), 404, -32601],
  ])("refuse %s alike", async (_name, request, status, code) => {
    expect(await compare(request)).toMatchObject({ status, error: { code } });
  });

  test("accept a parameter header that matches", async () => {
    expect((await compare(withHeader(routed, "mcp-param-n", "1"))).result.structuredContent).toBe(
      1,
    );
  });

  test("agree on requests with any one or two parts spoiled", async () => {
    const meta = (...path) => ["body", "params", "_meta", ...path];
    const paths = [
      ...["mcp-protocol-version", "mcp-method", "mcp-name"].map((name) => ["headers", name]),
      ...["jsonrpc", "id", "method", "params", "result"].map((name) => ["body", name]),
      ...["name", "arguments", "uri", "protocolVersion", "cursor", "task", "requestState"].map(
        (name) => ["body", "params", name],
      ),
      ...[
        VERSION,
        CLIENT,
        CAPABILITIES,
        "progressToken",
        "traceparent",
        "io.modelcontextprotocol/logLevel",
        "io.modelcontextprotocol/related-task",
      ].map((key) => meta(key)),
      ...["roots", "sampling", "elicitation", "experimental", "extensions", "tasks"].map((key) =>
        meta(CAPABILITIES, key),
      ),
      ...["title", "icons", "version"].map((key) => meta(CLIENT, key)),
      meta(),
    ];
    const values = [
      undefined,
      null,
      "",
      "x",
      0,
      1.5,
      true,
      [],
      {},
      { form: 1 },
      { form: {} },
      { tools: [] },
      MODERN,
      "2025-11-25",
    ];
    const edits = fc.array(fc.tuple(fc.constantFrom(...paths), fc.constantFrom(...values)), {
      minLength: 1,
      maxLength: 2,
    });
    let direct = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom("2025-11-25", MODERN),
        fc.constantFrom(...Object.keys(PLAIN_PARAMS)),
        edits,
        async (revision, method, changes) => {
          const request = structuredClone(requestOf(revision, method, PLAIN_PARAMS[method]));
          for (const [path, value] of changes) {
            const parent = path.slice(0, -1).reduce((node, key) => {
              if (node[key]?.constructor !== Object) node[key] = {};
              return node[key];
            }, request);
            parent[path.at(-1)] = structuredClone(value);
          }
          if ((await compare(JSON.parse(JSON.stringify(request)))).isDirect) direct++;
        },
      ),
      { seed: 1, numRuns: 1500 },
    );
    expect(direct).toBeGreaterThan(30);
  });
});

test("a prompt that uses ctx.mcp gets the SDK's, even if it catches all errors", async () => {
  let runs = 0;
  const method = prompt({
    description: "Names its method.",
    get: (_input, { mcp }) => Promise.try(() => ++runs && mcp.mcpReq.method).catch(() => "None."),
  });
  const own = await testWorker({ services: [service("s", { prompts: { method } })] });
  onTestFinished(async () => {
    worker = await testWorker(options);
  });
  for (const expectedRuns of [2, 3]) {
    const request = requestOf(MODERN, "prompts/get", { name: "s_method" });
    const { result } = await answerOf(await post(own, request));
    expect([result.messages[0].content.text, runs]).toEqual(["prompts/get", expectedRuns]);
  }
});

describe("the transport", () => {
  test.each(["GET", "DELETE"])("answers %s with 405 at once", async (method) => {
    const headers = { authorization: `Bearer ${worker.key}`, accept: "text/event-stream" };
    const response = await worker.fetch("/mcp", { method, headers });
    expect([response.status, response.headers.get("allow")]).toEqual([405, "POST"]);
  });

  test.each([
    ["", "application/json"],
    ["*/*", "application/json"],
    ["application/json", "application/json"],
    ["text/event-stream", "text/event-stream"],
  ])("takes Accept %j and any Content-Type", async (accept, type) => {
    for (const revision of ["2025-11-25", MODERN]) {
      for (const _meta of ON_EACH_ROUTE) {
        const { headers, body } = requestOf(revision, "tools/call", { name: "s_list", _meta });
        const response = await post(worker, {
          headers: { ...headers, accept, "content-type": "application/x-www-form-urlencoded" },
          body: `\uFEFF${JSON.stringify(body)}`,
        });
        expect(response.headers.get("content-type")).toBe(type);
        expect((await answerOf(response)).result.content).toEqual([{ type: "text", text: "[1]" }]);
      }
    }
  });

  test.each([
    ["an empty body", "", 400, -32700],
    ["broken JSON", "{", 400, -32700],
    ["null", "null", 400, -32600],
    ["a batch", [requestOf("2025-03-26", "tools/call", { name: "s_pay" }).body], 400, -32600],
    ["a deep body", "[".repeat(100), 400, -32600],
    ["a large body", `"${"x".repeat(10_000)}"`, 413, -32600],
  ])("refuses %s", async (_name, body, status, code) => {
    expect(await answerOf(await post(worker, { body }))).toMatchObject({ status, error: { code } });
  });

  test("refuses a wrong key, a foreign origin and an unknown service", async () => {
    const list = requestOf("2025-11-25", "tools/list");
    expect((await post(worker, list, "wrong")).status).toBe(401);
    expect(
      (await post(worker, { ...list, headers: { origin: "https://other.test" } })).status,
    ).toBe(403);
    const headers = { authorization: `Bearer ${worker.key}` };
    expect((await worker.fetch("/mcp/none", { method: "POST", headers })).status).toBe(404);
  });

  test("marks lists as private to the caller", async () => {
    const { result } = await answerOf(await post(worker, requestOf(MODERN, "tools/list")));
    expect(result).toMatchObject({ cacheScope: "private", ttlMs: 60_000 });
  });

  test("holds no stream open for a listener", async () => {
    const listen = requestOf(MODERN, "subscriptions/listen", {
      notifications: { toolsListChanged: true },
    });
    expect((await answerOf(await post(worker, listen))).result.resultType).toBe("complete");
  });

  test("keeps apart callers that use one request ID at once", async () => {
    const asks = ["2025-11-25", MODERN].flatMap((revision) =>
      ON_EACH_ROUTE.flatMap((_meta) =>
        ["bob", "cy", "bob", "cy"].map((id) => [
          id,
          requestOf(revision, "tools/call", { name: "other_who", _meta }),
        ]),
      ),
    );
    const answers = await Promise.all(
      asks.map(([id, request]) => post(worker, request, keyOf(id)).then(answerOf)),
    );
    expect(answers.map(({ result }) => result.content[0].text)).toEqual(asks.map(([id]) => id));
  });
});
