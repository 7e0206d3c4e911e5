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

test("uniqueItems is enforced on a list of any length", async () => {
  const input = { type: "object", properties: { ids: { type: "array", uniqueItems: true } } };
  const ids = Array.from({ length: 20_000 }, (_, n) => n);
  expect((await call({ input }, { ids })).status).toBe("ok");
  for (const twins of [
    [...ids, 1],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
  ]) {
    expect((await call({ input }, { ids: twins })).error.message).toMatch(/ids: .*duplicate/);
  }
});

test("a list that fails under one branch of a union may still fit the next", async () => {
  const input = z.object({
    v: z.union([z.array(z.string().min(2)), z.array(z.string().toUpperCase())]),
  });
  expect((await call({ input }, { v: Array(50).fill("a") })).output.v).toEqual(Array(50).fill("A"));
});

test("an intersection forgives a record no key past those that it reports", async () => {
  const keys = Array.from({ length: 300 }, (_, n) => `k${n}`);
  const fields = Object.fromEntries(keys.map((key) => [key, z.int().optional()]));
  const input = z.object(fields).and(z.record(z.string().startsWith("x"), z.int()));
  const given = (count) => Object.fromEntries(keys.slice(0, count).map((key) => [key, 1]));
  expect((await call({ input }, { ...given(20), x: 1 })).status).toBe("ok");
  expect((await call({ input }, { ...given(300), x: "bad" })).status).toBe("error");
});

test("an async refinement is honoured", async () => {
  const input = z.object({ id: z.string().refine(async (id) => id === "known", "no such ID") });
  expect((await call({ input }, { id: "known" })).status).toBe("ok");
  expect((await call({ input }, { id: "other" })).error.message).toContain("id: no such ID");
});
