import { agent, content, createCatalog, service, ToolError, tool } from "toolpost";
import { testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { never, withTools } from "../support.ts";

const echo = (input) => input;

async function caller(fields, options) {
  const worker = await testWorker(withTools({ t: { run: echo, ...fields } }, options));
  return async (input = {}, headers) => (await worker.api("tools/s.t", input, { headers })).body;
}

describe("definitions that cannot work stop the Worker, by name", () => {
  const good = { description: "d", effect: "read", run: echo };
  test.each([
    [{ effect: undefined }, "needs an effect"],
    [{ description: "" }, "needs a description"],
    [{ run: undefined }, "needs a run function"],
    [{ input: z.string() }, "must be an object"],
    [{ input: { id: z.string() } }, "wrap it in z.object()"],
    [{ input: z.object({ at: z.date() }) }, "Date cannot be represented"],
    [
      { input: { type: "object", properties: { a: { $ref: "https://example.com/a" } } } },
      "points to nothing",
    ],
    [
      { input: { type: "object", properties: { a: { type: "text" } } } },
      '"text" is not a JSON type',
    ],
    [{ input: { type: "object", properties: { a: { pattern: "(" } } } }, "regular expression"],
    [{ effect: "write", retry: { attempts: 2 } }, "never retried"],
    [{ effect: "write", mcp: true }, "only a read"],
    [{ timeout: 0 }, "timeout"],
  ])("%#", (fields, problem) => {
    const build = () =>
      createCatalog({ services: [service("s", { tools: { t: { ...good, ...fields } } })] });
    expect(build).toThrow('tool "s.t"');
    expect(build).toThrow(problem);
  });

  test("clashes", () => {
    const named = (name, key) => service(name, { tools: { [key]: tool(good) } });
    expect(() => createCatalog({ services: [named("a_b", "c"), named("a", "b_c")] })).toThrow(
      /a\.b_c and a_b\.c/,
    );
    expect(() => createCatalog({ services: [named("a", "x"), named("a", "y")] })).toThrow(
      'two services are named "a"',
    );
    expect(() => createCatalog({ services: [named("calls", "get")] })).toThrow("built-in");
    expect(() => createCatalog({ services: [named("a.b", "c")] })).toThrow(
      '"a.b" cannot name a service',
    );
    const loose = agent("x", { instructions: "", model: "m", tools: [tool(good)] });
    expect(() => createCatalog({ agents: [loose] })).toThrow('agent "x"');
  });

  test("long names get distinct aliases of 64 characters", () => {
    const tools = { [`${"x".repeat(90)}a`]: tool(good), [`${"x".repeat(90)}b`]: tool(good) };
    const aliases = createCatalog({ services: [service("s", { tools })] }).tools.map(
      ({ alias }) => alias,
    );
    expect(aliases.map(({ length }) => length)).toEqual([64, 64]);
    expect(aliases[0]).not.toBe(aliases[1]);
  });
});

describe("input", () => {
  const zodInput = z.object({
    id: z.string(),
    note: z.string().optional(),
    parent: z.string().nullable().optional(),
    count: z.coerce.number().default(7),
    lines: z.array(z.object({ sku: z.string(), gift: z.boolean().optional() })).optional(),
  });
  const rawInput = z.toJSONSchema(zodInput, { target: "draft-07" });
  rawInput.required = ["id"];

  describe.each([
    ["zod", zodInput],
    ["JSON Schema", { ...rawInput }],
  ])("%s", (_, input) => {
    test("an unknown field is refused by name, at any depth", async () => {
      const call = await caller({ input });
      expect((await call({ id: "1", colour: 1 })).error.message).toContain("colour: unknown field");
      expect((await call({ id: "1", lines: [{ sku: "a", qty: 2 }] })).error.message).toMatch(
        /lines\W0\W+qty: unknown field/,
      );
    });

    test("null counts as absent only where it is optional and not allowed", async () => {
      const call = await caller({ input });
      const { output } = await call({
        id: "1",
        note: null,
        parent: null,
        count: null,
        lines: [{ sku: "a", gift: null }],
      });
      expect({ count: 7, ...output }).toEqual({
        id: "1",
        parent: null,
        count: 7,
        lines: [{ sku: "a" }],
      });
      expect((await call({ id: null })).error.message).toMatch(/id: .*string/);
    });

    test("JSON text is decoded only where text is not allowed", async () => {
      const call = await caller({ input });
      const { output } = await call({ id: "[1]", lines: '["{\\"sku\\":\\"a\\"}"]' });
      expect(output).toMatchObject({ id: "[1]", lines: [{ sku: "a" }] });
    });
  });

  test("a loose schema, and no schema, take any field", async () => {
    const odd = JSON.parse('{"a":1,"b":null,"c":"{}"}');
    expect((await (await caller({ input: z.looseObject({}) }))(odd)).output).toEqual(odd);
    const call = await caller({});
    expect((await call(odd)).output).toEqual(odd);
    expect((await call([1])).error.code).toBe("invalid_input");
  });

  test("unions, intersections and recursive schemas lose no field", async () => {
    const node = z.object({
      name: z.string(),
      get children() {
        return z.array(node).optional();
      },
    });
    const either = z.union([z.object({ a: z.int() }), z.object({ a: z.int(), b: z.int() })]);
    const both = z.object({ x: z.int() }).and(z.object({ y: z.int() }));
    const call = await caller({ input: z.object({ node, either, both }).partial() });
    const whole = {
      either: { a: 1, b: 2 },
      both: { x: 1, y: 2 },
      node: { name: "a", children: [{ name: "b" }] },
    };
    expect((await call(whole)).output).toEqual(whole);
    expect(
      (await call({ node: { name: "a", children: [{ name: "b", children: null }] } })).status,
    ).toBe("ok");
    expect(
      (await call({ node: { name: "a", children: [{ name: "b", age: 1 }] } })).error.message,
    ).toContain("node.children[0].age");
    expect((await call({ both: { x: 1, y: 2, z: 3 } })).error.message).toContain("both.z");
  });

  test("a union at the root keeps its branches", async () => {
    const input = z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("a") }),
      z.object({ kind: z.literal("b"), n: z.int() }),
    ]);
    const call = await caller({ input });
    expect((await call({ kind: "b", n: 1 })).status).toBe("ok");
    expect((await call({ kind: "a", n: 1 })).error.message).toContain("n: unknown field");
  });
});

describe("output", () => {
  const output = z.object({ n: z.int() });

  test("only declared fields leave, and a bad output fails a read but not a change", async () => {
    expect((await (await caller({ output }))({ n: 1, secret: "x" })).output).toEqual({ n: 1 });
    expect((await (await caller({ output }))({ n: "1" })).error.code).toBe("invalid_output");
    const call = await (await caller({ output, effect: "write" }))({ n: "1" });
    expect(call).toMatchObject({ status: "ok", outputError: { code: "invalid_output" } });
    expect(call).not.toHaveProperty("output");
  });

  test("nothing is null, and what is not JSON is invalid", async () => {
    expect((await (await caller({ run() {} }))()).output).toBeNull();
    expect((await (await caller({ run: () => 1n }))()).error.code).toBe("invalid_output");
  });

  test("content keeps its blocks and metadata", async () => {
    const blocks = [{ type: "text", text: "hi" }];
    const call = await caller({ output, run: (input) => content(blocks, input) });
    expect(await call({ n: 1 })).toMatchObject({
      outputType: "content",
      output: { content: blocks, metadata: { n: 1 } },
    });
    expect((await call({})).error.code).toBe("invalid_output");
  });
});

describe("failures", () => {
  test("a ToolError reaches the caller, and is not retried", async () => {
    const run = vi.fn(() => {
      throw new ToolError("No stock.", { code: "sold_out" });
    });
    expect((await (await caller({ run }))()).error).toEqual({
      code: "sold_out",
      message: "No stock.",
    });
    expect(run).toHaveBeenCalledOnce();
  });

  test("any other exception is private, and logged without secrets", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    const run = (_, { env }) => Promise.reject(new Error(`db down at ${env.DB_URL}`));
    const call = await (await caller({ run }, { env: { DB_URL: "postgres://u:hunter2@db" } }))();
    expect(JSON.stringify(call)).not.toContain("db down");
    expect(logged.mock.calls[0][0]).toContain(call.callId);
    expect(logged.mock.calls[0][0]).toContain("db down at [DB_URL]");
    logged.mockRestore();
  });

  test("a read is tried three times, with growing pauses", async () => {
    const pauses = vi.spyOn(scheduler, "wait");
    const attempts = [];
    const run = (_, { attempt, callId }) => {
      attempts.push([attempt, callId]);
      throw new Error("flaky");
    };
    const { callId, error } = await (await caller({ run }, { limits: { retryDelayMs: 20 } }))();
    expect(error.code).toBe("internal");
    expect(attempts).toEqual([1, 2, 3].map((attempt) => [attempt, callId]));
    const [[first], [second]] = pauses.mock.calls;
    expect(first).toBeLessThanOrEqual(25);
    expect(second).toBeGreaterThanOrEqual(30);
    pauses.mockRestore();
  });

  test("a timeout fires the signal, and the next attempt may answer", async () => {
    const run = (_, { attempt }) => (attempt === 1 ? never() : "second");
    expect((await (await caller({ run, timeout: 20 }))()).output).toBe("second");
    const reasons = [];
    const stuck = (_, { signal }) =>
      new Promise(() =>
        signal.addEventListener("abort", () => void reasons.push(signal.reason.name)),
      );
    expect(
      (await (await caller({ run: stuck, timeout: 10, retry: { attempts: 1 } }))()).error.code,
    ).toBe("timeout");
    expect(reasons).toEqual(["TimeoutError"]);
  });
});

test("a service that only an agent lists is not served", async () => {
  const { services, ...options } = withTools({ t: { run: echo } });
  const { api } = await testWorker(options);
  expect((await api("tools")).body.tools).toEqual({});
  expect((await api("tools/s.t", {})).status).toBe(404);
  expect((await api("agents")).body.agents).toEqual([{ name: "a", tools: ["s.t"] }]);
});
