import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { createAsIsTest } from "../../../src/schema/zod-as-is.ts";

const LEAVES = [
  z.string(),
  z.string().min(2),
  z.string().trim(),
  z.email(),
  z.url({ normalize: true }),
  z.int().max(1),
  z.coerce.number(),
  z.boolean(),
  z.null(),
  z.enum(["a", "1"]),
];
const WRAPPERS = [
  (inner) => inner.optional(),
  (inner) => inner.exactOptional(),
  (inner) => inner.nullable(),
  (inner) => inner.default("a"),
  (inner) => inner.catch("a"),
];
const SCALARS = ["a", " a", "1", "a@b.co", "HTTP://b.co", 0, 2, 0.5, true, null, undefined];

const { schema, value } = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(...LEAVES),
    fc.tuple(fc.constantFrom(...WRAPPERS), tie("schema")).map(([wrap, inner]) => wrap(inner)),
    tie("schema").map((item) => z.array(item)),
    tie("schema").map((item) => z.array(item).min(1)),
    fieldsOf(tie("schema")).map((shape) => z.object(shape)),
  ),
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(...SCALARS),
    fc.array(tie("value"), { maxLength: 2 }),
    fieldsOf(tie("value")),
  ),
}));

function fieldsOf(field) {
  return fc.dictionary(fc.constantFrom("a", "b"), field, { maxKeys: 2, noNullPrototype: true });
}

test("a value that is taken as it is, is the one that zod would give", () => {
  let taken = 0;
  const values = fc.array(fieldsOf(value), { minLength: 40, maxLength: 40 });
  const property = fc.property(fieldsOf(schema), values, (shape, all) => {
    const root = z.object(shape);
    for (const one of all.filter(createAsIsTest(root))) {
      taken += Object.keys(one).length;
      expect(root.parse(one)).toStrictEqual(one);
      expect(JSON.stringify(root.parse(one))).toBe(JSON.stringify(one));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(taken).toBeGreaterThan(200);
});

test("what could be written with fields that the schema lacks is left to zod", () => {
  const isAsIs = createAsIsTest(z.array(z.object({ id: z.int() })));
  const hiding = (holder) => Object.defineProperty(holder, "toJSON", { value: () => "secret" });
  const get = (row, key) => (key === "toJSON" ? () => "secret" : row[key]);
  expect(isAsIs([{ id: 1 }])).toBe(true);
  expect(isAsIs([new Proxy({ id: 1 }, { get })])).toBe(false);
  for (const rows of [[{ id: 1, secret: 2 }], [hiding({ id: 1 })], hiding([{ id: 1 }])]) {
    expect(isAsIs(rows)).toBe(false);
  }
});

test("a refinement, and a schema that contains itself, are left to zod", () => {
  const tree = z.object({
    get kids() {
      return z.array(tree);
    },
  });
  expect(createAsIsTest(tree)({ kids: [] })).toBe(false);
  expect(createAsIsTest(z.string().refine(() => expect.unreachable()))("a")).toBe(false);
});
