import { testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { compileSchema } from "../../../src/schema/compile.ts";
import { basicSchema, portableSchema } from "../../../src/schema/dialects.ts";
import { checkGeminiSchema } from "../../support/models/gemini.ts";
import { CLIENTS, connect } from "../serve/mcp/support.ts";
import { withTools } from "../support.ts";

const sent = (adapt, schema) =>
  JSON.parse(JSON.stringify(adapt(compileSchema(schema, "input").json)));
const field = (adapt, v) =>
  sent(adapt, v._zod ? z.object({ v }) : { type: "object", properties: { v } }).properties.v;

test.each(CLIENTS)(
  "%s lists a union, and odd names, in a form that Anthropic takes",
  async (kind) => {
    const part = z.lazy(() => z.object({ parts: z.array(part) }));
    const input = z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("card"), last4: z.string(), part }),
      z.object({ kind: z.literal("bank"), $top: z.int() }),
    ]);
    const worker = await testWorker(withTools({ t: { input, run: (given) => given } }));
    const { tools, call } = await connect(worker, kind);
    const { properties, description, ...rest } = tools[0].inputSchema;
    expect(Object.keys(rest).sort()).toEqual(["$defs", "additionalProperties", "required", "type"]);
    expect(Object.keys(properties)).toEqual(["kind", "last4", "part"]);
    expect(description).toMatch(/\(kind="card", last4, part\).*"\$top"/);
    expect((await call("s_t", { kind: "bank", $top: 1 })).structuredContent.$top).toBe(1);
    expect((await call("s_t", { kind: "bank", last4: "1" })).isError).toBe(true);
  },
);

test.each([portableSchema, basicSchema])("%o says when a tool takes any fields", (adapt) => {
  for (const open of [{ type: "object" }, z.looseObject({}), z.record(z.string(), z.int())]) {
    expect(sent(adapt, open).description).toContain("fields of any name");
  }
  for (const none of [z.object({}), { type: "object", properties: {} }]) {
    expect(sent(adapt, none).description).toBeUndefined();
  }
  expect(JSON.stringify(field(adapt, z.record(z.string(), z.boolean())))).toContain("boolean");
});

describe("Gemini takes", () => {
  test.each([
    [z.enum(["a", ""]), { type: "string", description: '(enum: ["a",""])' }],
    [z.enum(["a"]).nullable(), { type: "string", enum: ["a"], nullable: true }],
    [
      { anyOf: [{ type: "integer" }, { type: "null" }], description: "N" },
      { type: "integer", nullable: true, description: "N" },
    ],
    [{ enum: [1, 2] }, { type: "number", description: "(enum: [1,2])" }],
    [{ minLength: 1 }, { type: "string", minLength: 1 }],
    [
      { type: ["string", "integer"], description: "ID" },
      { anyOf: [{ type: "string", description: "ID" }, { type: "integer" }] },
    ],
    [z.unknown(), { anyOf: expect.any(Array) }],
    [{ type: "array" }, { type: "array", items: { anyOf: expect.any(Array) } }],
  ])("%#", (schema, expected) => {
    expect(field(basicSchema, schema)).toEqual(expected);
    checkGeminiSchema(field(basicSchema, schema));
  });
});

test.each([
  ["pattern", "\\S"],
  ["pattern", "^\\d+$"],
  ["pattern", "^[a[\\]]+$"],
  ["pattern", "^(?!a).*$"],
  ["maxLength", 10_000],
])("a %s of %s, which some server refuses, is told in prose", (keyword, value) => {
  const description = `(${keyword}: ${value})`;
  expect(field(portableSchema, { type: "string", [keyword]: value })).toEqual({
    type: "string",
    description,
  });
});

test("a plain pattern stays, and Go's null keywords go", () => {
  const plain = { type: "string", pattern: "^[^/]+-[0-9]{4}$" };
  expect(field(portableSchema, { ...plain, enum: null })).toEqual(plain);
});
