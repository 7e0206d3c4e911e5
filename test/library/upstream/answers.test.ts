import { describe, expect, test } from "vitest";
import { mcp } from "../auth/fixtures.ts";
import { say, startBank, TOOLS } from "./server.ts";

const PAID = say("paid");
const [TEXT] = PAID.content;
const png = { type: "image", mimeType: "image/png", data: "+/+/" };
const link = { type: "resource_link", uri: "bank://receipt" };
const embedded = (resource) => ({ type: "resource", resource: { uri: link.uri, ...resource } });

const answering = async (answer, tool) => (await startBank({ "tools/call": answer })).call(tool);

describe("a finished write is ok, with its output,", () => {
  test.each([
    ["null annotations", { ...TEXT, annotations: null, _meta: null }, TEXT],
    [
      "a time without an offset",
      { ...TEXT, annotations: { audience: ["user"], lastModified: "2027-01-02T10:00:00" } },
      { ...TEXT, annotations: { audience: ["user"] } },
    ],
    ["PHP's empty object", { ...TEXT, annotations: [], _meta: [] }, TEXT],
    ["no type", { text: "paid" }, TEXT],
    ["a bare string", "paid", TEXT],
    ["an object as text", { type: "text", text: { id: 1 } }, { type: "text", text: '{"id":1}' }],
    ["a data URL", { type: "image", data: "data:image/png;base64,+/+/" }, png],
    ["URL-safe base64", { type: "image", mime_type: "image/png", data: "-_-_" }, png],
    ["a link without a name", { ...link, size: "12" }, { ...link, name: link.uri }],
    ["a null blob", embedded({ text: "a", blob: null, mimeType: null }), embedded({ text: "a" })],
    [
      "a type of its own",
      { type: "json", json: { due: null } },
      { type: "text", text: '{"type":"json","json":{"due":null}}' },
    ],
  ])("if a block has %s", async (_what, given, block) => {
    const { status, output } = await answering(() => ({ content: [given] }));
    expect({ status, output }).toEqual({ status: "ok", output: { content: [block] } });
  });

  test.each([
    ["null members", { ...PAID, isError: null, structuredContent: null, _meta: null }, PAID],
    ["null content", { content: null }, { content: [] }],
    ["a block in no list", { content: TEXT, isError: "false" }, PAID],
    ["members of its own", { receipt: 7 }, say('{"receipt":7}')],
    [
      "snake case",
      { ...PAID, structured_content: { a: null } },
      { ...PAID, metadata: { a: null } },
    ],
  ])("if the result has %s", async (_what, result, expected) => {
    const { status, output } = await answering(() => result);
    expect({ status, output }).toEqual({ status: "ok", output: expected });
  });

  const message = (id, more) => JSON.stringify({ jsonrpc: "2.0", id, result: PAID, ...more });
  test.each([
    ["a null error", "application/json", (id) => message(id, { error: null })],
    ["a zero error", "application/json", (id) => message(id, { error: { code: 0, message: "" } })],
    ["a stray member", "application/json", (id) => message(id, { jsonrpc: undefined, took: 3 })],
    ["a BOM and another type", "text/plain", (id) => `\uFEFF\n${message(id)}`],
    ["JSON called a stream", "text/event-stream", message],
    ["a stream called JSON", "application/json", (id) => `data: ${message(id)}\r\n\r\n`],
    ["no end to its event", "text/event-stream", (id) => `event: result\ndata: ${message(id)}`],
  ])("if the response has %s", async (_what, type, body) => {
    const headers = { "content-type": type };
    const call = await answering(({ id }) => new Response(body(id), { headers }));
    expect(call).toMatchObject({ status: "ok", output: PAID });
  });

  test("if its stream is cut and can be resumed", async () => {
    const bank = await startBank({
      "tools/call": () => new Response("retry: 1\nid: 7\ndata:\n\n"),
      GET: () => new Response(`data: ${message(bank.sent("tools/call")[0].id)}\n\n`),
    });
    expect(await bank.call()).toMatchObject({ status: "ok", output: PAID });
    expect(bank.sent("GET")).toMatchObject([{ headers: { "last-event-id": "7" } }]);
  });

  test("if its structured content has null for what is unset or empty", async () => {
    const structuredContent = { sum: 3, note: null, due: null, parts: [{ by: null }] };
    const { output } = await answering(() => ({ structuredContent }), "sum");
    expect(output.metadata).toEqual({ sum: 3, due: null, parts: [{ by: {} }] });
  });

  test("if what its schema describes came only as text", async () => {
    expect((await answering(() => say('{"sum":3}'), "sum")).output.metadata).toEqual({ sum: 3 });
  });
});

test("null is never read as a number", async () => {
  const call = await answering(() => ({ structuredContent: { sum: null } }), "sum");
  expect(call).toMatchObject({ status: "ok", outputError: { code: "invalid_output" } });
});

test.each([{ isError: "true" }, { isError: 1 }, { is_error: true }])(
  "a result with %j is a failure",
  async (flag) => {
    const { error } = await answering(() => ({ ...say("No funds."), ...flag }));
    expect(error).toEqual({ code: "tool_error", message: "No funds." });
  },
);

test.each([
  ["a task", { result: { task: { taskId: "1", status: "working" } } }],
  ["a result and an error", { result: PAID, error: "Rolled back?" }],
  ["nothing", {}],
])("an answer that holds %s leaves a write unknown", async (_what, answer) => {
  const call = await answering(({ id }) => Response.json({ jsonrpc: "2.0", id, ...answer }));
  expect(call.status).toBe("unknown");
});

test("a prompt's blocks are read like a tool's", async () => {
  const messages = [{ role: "system", content: { ...TEXT, annotations: null } }];
  const { worker } = await startBank({ "prompts/get": () => ({ description: null, messages }) });
  const { result } = await mcp(worker, worker.key, "prompts/get", { name: "bank_brief" });
  expect(result.messages).toEqual([{ role: "user", content: TEXT }]);
});

test.each([
  ["null", { tools: { listChanged: null }, logging: null }],
  ["PHP's empty objects", { tools: [] }],
  ["nothing", undefined],
])(
  "a handshake may have %s among its capabilities, and no version",
  async (_what, capabilities) => {
    const serverInfo = { name: "bank", title: null };
    const { call } = await startBank({
      initialize: () => ({
        protocolVersion: "2025-06-18",
        capabilities,
        serverInfo,
        instructions: null,
      }),
      "notifications/initialized": () => new Response(null, { status: 400 }),
    });
    expect((await call()).status).toBe("ok");
  },
);

test("a server that refuses newer revisions, and IDs that are no integers, is reached", async () => {
  const { call, sent } = await startBank({
    initialize: ({ params: { protocolVersion } }) =>
      protocolVersion === "2025-03-26"
        ? { protocolVersion, serverInfo: { name: "bank" } }
        : new Response("Unsupported protocol version", { status: 400 }),
    "tools/call": ({ id }) => (id === (id | 0) ? PAID : new Response(null, { status: 400 })),
  });
  expect((await call()).status).toBe("ok");
  expect(sent("tools/call")[0].headers["mcp-protocol-version"]).toBe("2025-03-26");
});

const [PAY, SUM] = TOOLS;
const refusal = ({ id }) => Response.json({ id, error: { code: -32602, message: "Bad cursor" } });
test.each([
  ['is "" on every page', 2, () => ({ tools: TOOLS, nextCursor: "" })],
  ["is null", 1, () => ({ tools: TOOLS, nextCursor: null })],
  ["is new each time, and ignored", 2, ({ id }) => ({ tools: TOOLS, nextCursor: id })],
  [
    'is a "" that is refused',
    2,
    (r, at) => (at === "" ? refusal(r) : { tools: TOOLS, nextCursor: "" }),
  ],
  [
    'is a "" that leads on',
    2,
    (_, at) => (at === "" ? { tools: [PAY] } : { tools: [SUM], nextCursor: "" }),
  ],
  [
    "leads back to the start",
    3,
    (_, at) => ({ tools: [at ? PAY : SUM], nextCursor: at ? "" : "2" }),
  ],
  [
    "leads past an empty page",
    2,
    (_, at) => (at ? { tools: TOOLS } : { tools: null, nextCursor: 2 }),
  ],
  ["repeats on empty pages", 2, (_, at) => ({ tools: at ? [] : TOOLS, nextCursor: "end" })],
])("a list is read whole if its cursor %s", async (_what, requests, page) => {
  const { call, sent } = await startBank({ "tools/list": (r) => page(r, r.params.cursor) });
  expect((await call()).status).toBe("ok");
  expect(sent("tools/list")).toHaveLength(requests);
});
