// Requests as real clients write them, which the protocol's schema would refuse.
import { service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { beforeAll, describe, expect, test } from "vitest";
import { answerOf, ENVELOPE, post, read, requestOf } from "./support.ts";

const LEGACY = "2025-11-25";
const MODERN = "2026-07-28";
const [, CLIENT, CAPABILITIES] = Object.keys(ENVELOPE);

let worker;
beforeAll(async () => {
  const echo = read((input, { meta }) => ({ input, meta }));
  worker = await testWorker({ services: [service("s", { tools: { echo } })] });
});

const send = async ({ headers, body }, more) =>
  answerOf(await post(worker, { headers, body: { ...body, ...more } }));

describe.each([LEGACY, MODERN])("in %s", (revision) => {
  // A log level takes a request off the direct route.
  describe.each([{}, { "io.modelcontextprotocol/logLevel": "error" }])("with %j", (route) => {
    const call = async ({ _meta, ...params }) => {
      const all = { name: "s_echo", ...params, _meta: { ...route, ..._meta } };
      const { result, error } = await send(requestOf(revision, "tools/call", all));
      return error ?? JSON.parse(result.content[0].text);
    };

    test.each([[null], [[]], [""], ["{}"]])("arguments of %j are none", async (given) => {
      expect(await call({ arguments: given, task: null })).toEqual({ input: {}, meta: {} });
    });

    test("null stays null in the arguments and in the caller's own _meta", async () => {
      const _meta = { progressToken: null, "toolpost/sessionId": null, mine: null };
      const seen = { input: { a: null }, meta: { mine: null } };
      expect(await call({ arguments: { a: null }, _meta })).toEqual(seen);
      expect(await call({ arguments: '{"a":null}', _meta })).toEqual(seen);
    });

    test.each(['{"a":', "[1]", 7])("arguments of %j are refused", async (given) => {
      expect(await call({ arguments: given })).toMatchObject({ code: -32602 });
    });
  });

  test.each([
    ["prompts/list", "prompts"],
    ["resources/list", "resources"],
    ["resources/templates/list", "resourceTemplates"],
  ])("%s is empty if there are none", async (method, kind) => {
    const { status, result } = await send(requestOf(revision, method, { cursor: null }));
    const caching = revision === MODERN && { ttlMs: 60_000, cacheScope: "private" };
    expect([status, result]).toMatchObject([200, { [kind]: [], ...caching }]);
  });
});

test.each([{ params: null }, { params: [] }, { params: { _meta: null } }, { error: null }])(
  "a request may have %j",
  async (more) => {
    expect((await send(requestOf(LEGACY, "tools/list"), more)).result.tools).toHaveLength(1);
    expect((await send(requestOf(LEGACY, "ping"), more)).result).toEqual({});
  },
);

test("an ID of null is none on a notification, and is refused on a call", async () => {
  const status = async (...request) =>
    (await send(requestOf(LEGACY, ...request), { id: null })).status;
  expect(await status("notifications/initialized")).toBe(202);
  expect(await status("tools/call", { name: "s_echo" })).toBe(400);
});

test("a client may describe itself with nulls", async () => {
  const _meta = {
    [CLIENT]: { name: "go", version: "1", title: null },
    [CAPABILITIES]: { roots: null },
  };
  expect((await send(requestOf(MODERN, "tools/list", { _meta }))).result.tools).toHaveLength(1);
});

test.each([
  [LEGACY, { capabilities: { roots: null, sampling: [] }, clientInfo: { name: "java" } }],
  [LEGACY, { capabilities: [] }],
  [MODERN, {}],
  ["2099-01-01", {}],
])(
  "a handshake under the header %s may have %j, and offers only what there is",
  async (header, more) => {
    const { body } = requestOf(LEGACY, "initialize", { protocolVersion: LEGACY, ...more });
    const { result } = await send({ headers: { "mcp-protocol-version": header }, body });
    expect(result.protocolVersion).toBe(LEGACY);
    expect(Object.keys(result.capabilities).sort()).toEqual(["logging", "tools"]);
  },
);

test.each([[null], [[]], [[null]]])("execute takes params of %j as none", async (params) => {
  const { body } = await worker.api("execute", { jsonrpc: "2.0", id: 1, method: "s.echo", params });
  expect(body.result).toEqual({ input: {}, meta: {} });
});
