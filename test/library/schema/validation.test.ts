import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { connect } from "../serve/mcp/support.ts";
import { withTools } from "../support.ts";

const serve = (fields) => testWorker(withTools({ t: { run: (input) => input, ...fields } }));
const call = async (fields, input = {}) =>
  (await (await serve(fields)).api("tools/s.t", input)).body;
const overMcp = async (output, value) =>
  (await (await connect(await serve({ output, run: () => value }), "2026-07-28")).call("s_t"))
    .structuredContent;

test("very many problems are still invalid input", async () => {
  const input = z.object({ rows: z.array(z.object({ x: z.string() })) });
  expect((await call({ input }, { rows: Array(200_000).fill({}) })).error.code).toBe(
    "invalid_input",
  );
});

test.each(["https://example.com/wiki/Zürich", "https://example.com/?ids[]=1"])(
  "a client takes the URL %s",
  async (url) => {
    expect(await overMcp(z.object({ url: z.url() }), { url })).toEqual({ url });
  },
);

test("a client takes an intersection with a named schema", async () => {
  const output = z
    .object({ a: z.int() })
    .meta({ id: "A" })
    .and(z.object({ b: z.int() }));
  expect(await overMcp(output, { a: 1, b: 2 })).toEqual({ a: 1, b: 2 });
});

test.each([new Map([["a", 1]]), new Set([1]), new Response("text")])(
  "an output that JSON would empty is refused: %#",
  async (value) => {
    expect((await call({ run: () => value })).error?.code).toBe("invalid_output");
  },
);

test("an optional output may be left out", async () => {
  expect((await call({ output: z.object({}).optional(), run() {} })).status).toBe("ok");
});

test("a schema that JSON cannot show is refused by its field", async () => {
  await expect(serve({ input: z.object({ since: z.coerce.date() }) })).rejects.toThrow("since");
});

test("a declared field is not called unknown", async () => {
  const input = {
    allOf: [{ properties: { a: { type: "integer" } } }],
    unevaluatedProperties: false,
  };
  expect((await call({ input }, { a: "x" })).error.message).not.toContain("unknown field");
});

test("uniqueItems is enforced, and a list too long to compare is refused", async () => {
  const input = { type: "object", properties: { ids: { type: "array", uniqueItems: true } } };
  expect((await call({ input }, { ids: [1, 2] })).status).toBe("ok");
  expect((await call({ input }, { ids: [1, 1] })).error.message).toMatch(/ids: .*[Dd]uplicate/);
  const ids = Array.from({ length: 100_000 }, (_, n) => n);
  expect((await call({ input }, { ids })).error.message).toContain("2000");
});

test("an async refinement is honoured", async () => {
  const input = z.object({ id: z.string().refine(async (id) => id === "known", "no such ID") });
  expect((await call({ input }, { id: "known" })).status).toBe("ok");
  expect((await call({ input }, { id: "other" })).error.message).toContain("id: no such ID");
});
