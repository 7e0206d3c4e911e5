import { describe, expect, test } from "vitest";
import * as z from "zod";
import { createCoercer } from "../../../src/schema/coerce.ts";
import { compileSchema } from "../../../src/schema/compile.ts";

const coerced = (field, v) =>
  createCoercer(compileSchema(z.object({ v: field }), "input").json)({ v }).v;

describe("text is decoded where the schema allows no string", () => {
  test.each([
    [z.int(), "330", 330],
    [z.number().nullable(), "-12.50", -12.5],
    [z.boolean(), "true", true],
    [z.coerce.boolean(), "false", false],
    [z.literal([1, 2]), "2", 2],
    [z.array(z.int()), '["1", 2]', [1, 2]],
    [z.record(z.string(), z.boolean()), { a: "false" }, { a: false }],
    [z.tuple([z.string(), z.int()]), ["1", "1"], ["1", 1]],
  ])("%#", (field, given, expected) => expect(coerced(field, given)).toEqual(expected));

  test("by the branch that the value belongs to", () => {
    const field = z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("card"), id: z.string() }),
      z.object({ kind: z.literal("order"), id: z.int() }),
    ]);
    expect(coerced(field, { kind: "card", id: "7" }).id).toBe("7");
    expect(coerced(field, { kind: "order", id: "7" }).id).toBe(7);
  });
});

test.each([
  ...["", " 1", "007", "0x10", "1,5", "+1", "1.", "12 EUR", "true", "null"].map((text) => [
    z.number().nullable(),
    text,
  ]),
  ...["True", "yes", "1", "0"].map((text) => [z.boolean(), text]),
  [z.int(), "1.000"],
  [z.union([z.int(), z.string()]), "1"],
  [z.unknown(), "1"],
  [z.string(), 1],
  [z.array(z.int()), "1"],
])("nothing is guessed: %#", (field, given) => expect(coerced(field, given)).toBe(given));
