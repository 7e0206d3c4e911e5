// Wherever a number travels, it keeps its digits or is refused by field.
import { prompt, resource, service } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { answerOf, post, requestOf } from "../serve/mcp/support.ts";
import { withTools } from "../support.ts";
import { say, startBank } from "../upstream/server.ts";

const LONG = "812345678901234567";
const long = JSON.rawJSON(LONG);
const refusalAt = (field) => `${field}: the number ${LONG} cannot be held exactly`;

async function serve(fields, options) {
  const seen = [];
  const run = (input) => seen.push(input) && input;
  const worker = await testWorker(withTools({ t: { effect: "write", run, ...fields } }, options));
  return { ...worker, seen };
}

describe("over HTTP", () => {
  test.each([
    LONG,
    "-9007199254740993",
    "1e999",
    "1e-999",
    "0.1234567890123456789",
    "36028797018963968",
  ])("%s is refused, and the write is not made", async (digits) => {
    const { api, seen } = await serve();
    const { status, body } = await api("tools/s.t", { 'a"': [0, { id: JSON.rawJSON(digits) }] });
    expect([status, seen]).toEqual([400, []]);
    expect(body.error.message).toContain(`["a\\""][1].id: the number ${digits} `);
  });

  test("a number that survives is taken, however it is written, and so are digits in a string", async () => {
    const numbers = [
      "9007199254740992",
      "1.50000000000000000000",
      "1E+300",
      "0.30000000000000004",
      "0.10000000000000001",
    ];
    const { body } = await (await serve()).api("tools/s.t", {
      all: numbers.map(JSON.rawJSON),
      LONG,
    });
    expect(body.output).toEqual({ all: numbers.map(Number), LONG });
  });

  test.each([
    ["runs", { agent: "a", input: "Hi", context: { id: long } }, "context.id"],
    ["runs", { agent: "a", input: "Hi", meta: { id: long } }, "meta.id"],
    ["approve", { input: { id: long } }, "input.id"],
    ["resolve", { outcome: "happened", output: { id: long } }, "output.id"],
  ])("a body for %s is refused", async (route, body, field) => {
    const { api, seen } = await serve({ approval: true });
    const { callId } = (await api("tools/s.t", {})).body;
    const answer = await api(route === "runs" ? route : `calls/${callId}/${route}`, body);
    expect([answer.status, seen]).toEqual([400, []]);
    expect(answer.body.error.message).toContain(refusalAt(field));
  });

  test("a chat page may offer tools whose schemas have an int64's bounds", async () => {
    const { api } = await serve({}, { providers: { test: scriptedModel(["Hello."]) } });
    const tools = [{ function: { parameters: { maximum: JSON.rawJSON("9223372036854775807") } } }];
    const messages = [{ role: "user", content: "Hi" }];
    expect((await api("chat/completions", { model: "a", messages, tools })).status).toBe(200);
  });
});

test("in a batch, only that request is refused, and an ID keeps its digits", async () => {
  const { fetch, key, seen } = await serve();
  const request = (id, n) => ({ jsonrpc: "2.0", id, method: "s.t", params: { n } });
  const response = await fetch("/agents/api/v1/execute", {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify([request(1, long), request(long, 2)]),
  });
  const text = await response.text();
  expect(JSON.parse(text)[0]).toMatchObject({
    id: 1,
    error: { code: -32602, message: refusalAt("params.n") },
  });
  expect(text).toContain(`"id":${LONG},"result":{"n":2}`);
  expect(seen).toEqual([{ n: 2 }]);
});

describe.each(["2025-11-25", "2026-07-28"])("over MCP %s", (revision) => {
  test.each([
    [{ arguments: { id: long } }, refusalAt("params.arguments.id")],
    [{ _meta: { id: long } }, refusalAt("params._meta.id")],
    [{ arguments: `{"id":${LONG}}` }, "arguments"],
  ])("a call is refused under its own ID: %#", async (params, message) => {
    const worker = await serve();
    const request = requestOf(revision, "tools/call", { name: "s_t", ...params });
    const { id, error } = await answerOf(await post(worker, request));
    expect([id, error.message, worker.seen]).toEqual([1, expect.stringContaining(message), []]);
  });

  test("the refusal of a long ID carries its digits", async () => {
    const { headers, body } = requestOf(revision, "tools/call", { name: "s_t" });
    const response = await post(await serve(), { headers, body: { ...body, id: long } });
    expect(await response.text()).toContain(`"id":${LONG},"error"`);
  });
});

test.each([
  [z.object({ v: z.number() }), LONG],
  [z.object({ v: z.coerce.number() }), LONG],
  [z.object({ v: z.array(z.number()).nullable() }), `[${LONG}]`],
  [{ properties: { v: { type: "integer" } } }, LONG],
  [{ properties: { v: { type: "object" } } }, `{"id":${LONG}}`],
])("text that holds one is not decoded: %#", async (input, v) => {
  const { body } = await (await serve({ input })).api("tools/s.t", { v });
  expect(body.error.message).toContain(refusalAt("v"));
});

test("nor is a record's key", async () => {
  const { api } = await serve({ input: z.object({ v: z.record(z.number(), z.int()) }) });
  expect((await api("tools/s.t", { v: { 7: 1 } })).body.output).toEqual({ v: { 7: 1 } });
  expect((await api("tools/s.t", { v: { [LONG]: 1 } })).body.error.message).toContain(
    refusalAt("v"),
  );
});

test("nor is a prompt's argument, and a resource does not serve NaN as null", async () => {
  const input = z.object({ id: z.number() });
  const help = service("help", {
    prompts: { p: prompt({ description: "d", input, get: ({ id }) => `${id}` }) },
    resources: { r: resource({ description: "d", uri: "help://r", read: () => ({ n: NaN }) }) },
  });
  const { api } = await testWorker({ services: [help] });
  expect((await api(`prompts?name=help.p&id=${LONG}`)).body.error.message).toContain(
    refusalAt("id"),
  );
  expect((await api("resources?uri=help://r")).body.error.code).toBe("internal");
});

test.each([
  [NaN, "rows[0].n: JSON cannot hold NaN"],
  [-Infinity, "rows[0].n: JSON cannot hold -Infinity"],
  [1n, "rows[0].n: JSON cannot hold a BigInt"],
  [long, refusalAt("rows[0].n")],
])("an output is refused, and its change stays ok: %#", async (n, message) => {
  for (const output of [undefined, { type: "object" }, z.object({ rows: z.unknown() })]) {
    const { body } = await (await serve({ output, run: () => ({ rows: [{ n }] }) })).api(
      "tools/s.t",
      {},
    );
    expect([body.status, body.outputError.message]).toEqual([
      "ok",
      expect.stringContaining(message),
    ]);
  }
});

test("an agent's answer that has one is sent back to its model", async () => {
  const model = scriptedModel(({ messages }) =>
    messages.length > 1 ? '{"id":1}' : `{"id":${LONG}}`,
  );
  const agent = { output: z.object({ id: z.number() }) };
  const { api } = await serve({}, { agent, providers: { test: model } });
  expect((await api("runs", { agent: "a", input: "Hi" })).body.output).toEqual({ id: 1 });
  expect(JSON.stringify(model.requests[1].messages)).toContain(refusalAt("id"));
});

test("the client sends no NaN, and its toolset no rounded number", async () => {
  const { client, seen } = await serve();
  await expect(client.call("s.t", { n: NaN })).rejects.toThrow("n: JSON cannot hold NaN");
  const [{ execute }] = await client.toolset();
  expect(await execute(`{"id":${LONG}}`)).toContain(refusalAt("id"));
  expect(seen).toEqual([]);
});

describe.each([
  ["structured content", (data) => ({ ...say("paid"), structuredContent: data })],
  ["JSON text", (data) => say(JSON.stringify(data))],
])("in a remote server's %s", (_name, resultOf) => {
  const answering = async (data) =>
    (await startBank({ "tools/call": () => resultOf(data) })).call("sum");

  test("it becomes a string of its digits", async () => {
    expect((await answering({ sum: 1, id: long })).output.metadata).toEqual({ sum: 1, id: LONG });
  });

  test("it is refused where the schema demands a number", async () => {
    expect((await answering({ sum: long })).outputError.message).toContain(refusalAt("sum"));
  });
});
