import { listDurableObjectIds } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { createCatalog, createExecutor, httpRoutes, mcpRoutes, ToolError } from "toolpost";
import { testWorker } from "toolpost/testing";
import { beforeEach, describe, expect, test } from "vitest";
import * as z from "zod";
import { latch, withTools } from "../../support.ts";

let worker;
let writes;
let gate;
const options = withTools({
  add: { input: z.object({ a: z.int(), b: z.int() }), output: z.int(), run: ({ a, b }) => a + b },
  prose: { returns: "Some words.", run: () => "words" },
  slow: { run: ({ n }) => gate.pass().then(() => n) },
  save: { effect: "write", run: (input) => writes.push(input) },
  ask: { effect: "write", approval: true, run: () => 1 },
  fail: { run: () => Promise.reject(new ToolError("No.")) },
});

beforeEach(async () => {
  worker = await testWorker(options);
  writes = [];
  gate = latch();
});

const post = (path, body, headers) =>
  worker.fetch(`/agents/api/v1/${path}`, {
    method: "POST",
    body,
    headers: { authorization: `bearer ${worker.key}`, ...headers },
  });
const rpc = (id, method, params) => ({ jsonrpc: "2.0", id, method, params });
const execute = async (body) => (await worker.api("execute", body)).body;

describe("discovery", () => {
  test("lists tools in three formats", async () => {
    const { tools } = (await worker.api("tools")).body;
    expect(tools["s.add"]).toMatchObject({
      name: "s.add",
      parameters: { required: ["a", "b"], additionalProperties: false },
      returns: { type: "integer" },
    });
    expect(tools["s.prose"]).toMatchObject({
      parameters: { type: "object" },
      returns: { description: "Some words." },
    });
    expect((await worker.api("tools?format=OpenAI")).body[1]).toEqual({
      type: "function",
      function: {
        name: "s_prose",
        description: "prose\n\nReturns: Some words.",
        parameters: {
          type: "object",
          properties: {},
          additionalProperties: true,
          description: "Takes fields of any name.",
        },
      },
    });
    expect((await worker.api("tools?format=markdown")).body).toContain(
      "## s.ask\n\nask\n\nEffect: write. It always needs approval.",
    );
    expect((await worker.api("tools?format=xml")).status).toBe(400);
  });

  test("answers 304 to its own ETag only", async () => {
    const headers = { "if-none-match": `W/${(await worker.api("tools")).headers.get("etag")}` };
    expect((await worker.api("tools", undefined, { headers })).status).toBe(304);
    expect((await worker.api("tools?format=openai", undefined, { headers })).status).toBe(200);
  });
});

describe("POST tools/{name}", () => {
  test("takes either name, a trailing slash, a byte order mark and any content type", async () => {
    const response = await post("tools/s_add/", '\uFEFF{"a":1,\r\n"b":2}\r\n', {
      "content-type": "application/x-www-form-urlencoded",
    });
    expect(await response.json()).toMatchObject({ tool: "s.add", status: "ok", output: 3 });
    expect((await (await post("tools/s.prose")).json()).output).toBe("words");
  });

  test.each([
    ["tools/s.add", '{"a":1}', 400, "invalid_input"],
    ["tools/s.add", "{a:1}", 400, "invalid_json"],
    ["tools/s.prose", new Uint8Array([34, 233, 34]), 400, "invalid_json"],
    ["tools/s.fail", "{}", 422, "tool_error"],
    ["tools/s.nope", "{}", 404, "unknown_tool"],
    ["tools", "{}", 405, "method_not_allowed"],
    ["nowhere", "{}", 404, "not_found"],
  ])("%s with %s is %i %s", async (path, body, status, code) => {
    const response = await post(path, body);
    expect([response.status, (await response.json()).error.code]).toEqual([status, code]);
  });

  test.each(["application/json", "text/plain"])("as %s, only UTF-8 is read", async (type) => {
    const send = async (body) => {
      const headers = { "content-type": type, "content-length": String(body.length) };
      return (await post("tools/s.save", body, headers)).status;
    };
    const json = '{"name":"Zoë"}';
    expect(await send(Buffer.from(json, "latin1"))).toBe(400);
    expect(await send(Buffer.from(`\uFEFF${json}`, "utf16le"))).toBe(400);
    expect(await send(Buffer.from(`\uFEFF${json}`))).toBe(200);
    expect(await send(Buffer.from('{"name":"\uFFFD"}'))).toBe(200);
    expect(writes).toEqual([{ name: "Zoë" }, { name: "\uFFFD" }]);
  });

  test("a read touches no Durable Object, even with an idempotency key", async () => {
    const before = await listDurableObjectIds(env.SESSIONS);
    await worker.api("tools/s.add", { a: 1, b: 2 }, { headers: { "idempotency-key": "k" } });
    expect(await listDurableObjectIds(env.SESSIONS)).toHaveLength(before.length);
    await worker.api("tools/s.add", { a: 1, b: 2 }, { headers: { "x-session-id": "fresh" } });
    expect(await listDurableObjectIds(env.SESSIONS)).toHaveLength(before.length + 1);
  });
});

describe("JSON-RPC", () => {
  test("takes params as an object or a one-object array", async () => {
    expect(await execute(rpc("x", "s.add", { a: 1, b: 2 }))).toEqual({
      jsonrpc: "2.0",
      id: "x",
      result: 3,
    });
    expect(await execute(rpc(null, "s_add", [{ a: 1, b: 2 }]))).toEqual({
      jsonrpc: "2.0",
      id: null,
      result: 3,
    });
  });

  test.each([
    [rpc(1, "s.nope"), -32601],
    [rpc(1, "s.add", { a: 1 }), -32602],
    [rpc(1, "s.add", [1, 2]), -32602],
    [rpc(1, "s.add", "text"), -32600],
    [{ id: 1, method: "s.add" }, -32600],
    [rpc({}, "s.prose"), -32600],
    [[], -32600],
    [7, -32600],
    [rpc(1, "s.fail"), -32000],
  ])("%j is error %i", async (request, code) => {
    expect((await execute(request)).error.code).toBe(code);
  });

  test("bad JSON is a parse error", async () => {
    expect(await (await post("execute", "{")).json()).toMatchObject({
      id: null,
      error: { code: -32700 },
    });
  });

  test("a status other than ok is an error whose data is the call", async () => {
    expect((await execute(rpc(1, "s.ask"))).error).toMatchObject({
      code: -32001,
      data: { status: "pending", tool: "s.ask" },
    });
  });

  test("notifications are carried out and not answered", async () => {
    const { status } = await worker.api("execute", [
      rpc(undefined, "s.save", { n: 1 }),
      rpc(undefined, "s.nope"),
    ]);
    expect([status, writes]).toEqual([204, [{ n: 1 }]]);
    expect(await execute([rpc(undefined, "s.prose"), 1, rpc(2, "s.prose")])).toMatchObject([
      { id: null, error: { code: -32600 } },
      { id: 2 },
    ]);
  });

  test("a batch runs six at a time and answers in order", async () => {
    const numbers = Array.from({ length: 20 }, (_, n) => n);
    const answers = execute(numbers.map((n) => rpc(n, "s.slow", { n })));
    await gate.reached(6);
    await scheduler.wait(20);
    expect(gate.waiting).toBe(6);
    gate.open();
    expect((await answers).map(({ result }) => result)).toEqual(numbers);
  });

  test("identical calls in a batch are distinct, and a repeated batch finds them again", async () => {
    await execute([rpc(1, "s.save", {}), rpc(2, "s.save", {})]);
    expect(writes).toHaveLength(2);
    const ids = async () =>
      (await execute([rpc(1, "s.ask", {}), rpc(2, "s.ask", {})])).map(
        ({ error }) => error.data.callId,
      );
    const first = await ids();
    expect(first[0]).not.toBe(first[1]);
    expect(await ids()).toEqual(first);
  });

  test("an idempotency key covers each position of a batch", async () => {
    const send = () =>
      worker.api("execute", [rpc(1, "s.save", {}), rpc(2, "s.save", {})], {
        headers: { "idempotency-key": "k" },
      });
    expect((await send()).body).toEqual((await send()).body);
    expect(writes).toHaveLength(2);
  });
});

test("the parts mount in an app of the user's own, and guard only themselves", async () => {
  const executor = createExecutor(createCatalog({ services: options.services }));
  const app = new Hono()
    .get("/shop/hello", (c) => c.text("open to all"))
    .route("/shop", httpRoutes(executor))
    .route("/shop", mcpRoutes(executor));
  const ask = (path, body, key = "my-own-admin-key-0123456789") =>
    app.request(
      path,
      {
        method: body ? "POST" : "GET",
        body: JSON.stringify(body),
        headers: { authorization: `Bearer ${key}` },
      },
      { ADMIN_KEY: "my-own-admin-key-0123456789" },
    );

  expect((await (await ask("/shop/tools/s.add", { a: 2, b: 2 })).json()).output).toBe(4);
  expect((await (await ask("/shop/openapi.json")).json()).servers).toEqual([{ url: "/shop" }]);
  expect(
    await (await ask("/shop/mcp", rpc(1, "tools/call", { name: "s_prose" }))).text(),
  ).toContain("words");
  expect((await ask("/shop/tools", undefined, "wrong")).status).toBe(401);
  expect((await ask("/shop/hello", undefined, "wrong")).status).toBe(200);
});

test("tools?format=openai has no union at a schema's root, which OpenAI refuses", async () => {
  const input = z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("card") }),
    z.object({ kind: z.literal("bank") }),
  ]);
  const worker = await testWorker(withTools({ pay: { input, run: () => 1 } }));
  const text = JSON.stringify((await worker.api("tools?format=openai")).body);
  expect(text).toContain("s_pay");
  expect(text).not.toMatch(/oneOf|anyOf/);
});
