// Schemas and values from one small vocabulary, so that a value often fits a schema, or nearly does.
import * as fc from "fast-check";

const key = fc.constantFrom("a", "b", "c", "kind", "x-y", "$top");
const text = fc.constantFrom("", "a", "ab", "b1", "1", "2.5", "true", "[1]", '{"a":null}', "😀");
const number = fc.constantFrom(-1, 0, 1, 2, 2.5, 6, 1e21);
const scalar = fc.oneof(text, number, fc.boolean(), fc.constant(null));
const count = fc.nat(3);
const some = (item, maxLength = 3) => fc.array(item, { minLength: 1, maxLength });
const distinct = (item) =>
  fc.uniqueArray(item, { minLength: 1, maxLength: 3, selector: JSON.stringify });
const mapOf = (keys, item) => fc.dictionary(keys, item, { maxKeys: 3, noNullPrototype: true });
const having = (fields) => fc.record(fields, { noNullPrototype: true });

export const value = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    mapOf(key, tie("value")),
    mapOf(key, tie("value")),
    fc.array(tie("value"), { maxLength: 3 }),
  ),
})).value;

const type = fc.constantFrom("object", "array", "string", "number", "integer", "boolean", "null");
const pattern = fc.constantFrom("^a", "b", "^[a-c]+$", "\\d", "^(?!a)", "^.$", "^[[a]$");

/** A schema of this draft: 4, 6, 7, 2019 or 2020. `odd` adds what only lax servers write. */
export function schemaOf(draft, { odd = false } = {}) {
  const defs = draft >= 2019 ? "$defs" : "definitions";
  const since = (first, ...keywords) => (draft >= first ? keywords : []);
  const plain = [
    having({ type }),
    having({ type: distinct(type) }),
    having({ enum: distinct(value) }),
    having({ required: distinct(key) }),
    having({ pattern }),
    having({ uniqueItems: fc.boolean() }),
    having({ multipleOf: fc.constantFrom(2, 0.5, 3) }).map((node) => ({ ...node, maximum: 100 })),
    ...["minimum", "maximum"].map((bound) => having({ [bound]: number })),
    ...["Length", "Items", "Properties"].map((size) =>
      fc.oneof(having({ [`min${size}`]: count }), having({ [`max${size}`]: count })),
    ),
    draft === 4
      ? having({ minimum: number, exclusiveMinimum: fc.boolean() })
      : fc.oneof(having({ exclusiveMinimum: number }), having({ exclusiveMaximum: number })),
    ...since(6, having({ const: value })),
    ...since(2019, having({ dependentRequired: mapOf(key, distinct(key)) })),
    ...(odd
      ? [
          having({ required: fc.constant(null) }),
          having({ properties: fc.constant(null), nullable: fc.boolean() }),
          having({ maxLength: fc.constant(65_535), description: text }),
        ]
      : []),
  ];
  const merged = (keywords) => some(fc.oneof(...keywords)).map((all) => Object.assign({}, ...all));
  const leaf = fc.oneof(merged(plain), having({ type }));

  const { node } = fc.letrec((tie) => {
    const inner =
      draft === 4 ? tie("node") : fc.oneof({ weight: 9, arbitrary: tie("node") }, fc.boolean());
    // References stand only inside a value, where they cannot loop for ever.
    const ref = having({
      $ref: fc.constantFrom(
        "#",
        `#/${defs}/one`,
        `#/${defs}/pair/${draft === 2020 ? "prefixItems" : "items"}/0`,
      ),
    });
    const member = fc.oneof(inner, inner, ref);
    const rest = fc.oneof(member, fc.boolean());
    const compound = [
      having({ properties: mapOf(key, member) }),
      having({ properties: mapOf(key, member), additionalProperties: rest }),
      having({ additionalProperties: rest }),
      having({ patternProperties: mapOf(pattern, member) }),
      having({ items: member }),
      draft === 2020
        ? having({ prefixItems: some(member), items: rest })
        : having({ items: some(member), additionalItems: rest }),
      ...["allOf", "anyOf", "oneOf"].map((keyword) => having({ [keyword]: some(inner) })),
      having({ not: inner }),
      draft >= 2019
        ? having({ dependentSchemas: mapOf(key, inner) })
        : having({ dependencies: mapOf(key, fc.oneof(inner, distinct(key))) }),
      ...since(6, having({ contains: member }), having({ propertyNames: leaf })),
      // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
      ...since(7, having({ if: inner, then: inner, else: inner })),
      ...since(2019, having({ contains: member, minContains: count, maxContains: count })),
      ...since(2019, having({ unevaluatedProperties: rest }), having({ unevaluatedItems: rest })),
    ];
    return { node: fc.oneof({ maxDepth: 3 }, leaf, merged([...compound, ...compound, ...plain])) };
  });
  return fc.tuple(node, node, node).map(([root, one, first]) => ({
    ...root,
    [defs]: { one, pair: { [draft === 2020 ? "prefixItems" : "items"]: [first] } },
  }));
}

/** Regular expressions, in every form but backreferences. */
export const regex = fc.letrec((tie) => {
  const character = fc.constantFrom(
    ...String.raw`a b . \w \W \d \s [ab] [^a] [\]a-] \. 😀 \p{L} \u{1F600} \x61 \n [^] []`.split(
      " ",
    ),
  );
  const quantifier = fc.constantFrom(
    "",
    "",
    "",
    "*",
    "+",
    "?",
    "*?",
    "{2}",
    "{0,2}",
    "{1,}",
    "{2,9}?",
    "{0}",
  );
  const group = (...openings) =>
    fc.tuple(fc.constantFrom(...openings), tie("either")).map(([open, body]) => `${open}${body})`);
  const repeated = (atom) => fc.tuple(atom, quantifier).map((parts) => parts.join(""));
  return {
    term: fc.oneof(
      { maxDepth: 3 },
      repeated(character),
      repeated(character),
      fc.constantFrom("^", "$", "\\b", "\\B"),
      repeated(group("(", "(?:")),
      group("(?=", "(?!", "(?<=", "(?<!"),
    ),
    either: some(
      fc.array(tie("term"), { maxLength: 3 }).map((terms) => terms.join("")),
      2,
    ).map((options) => options.join("|")),
  };
}).either;

export const subject = fc.string({ unit: fc.constantFrom(..."aabA1 .]\né😀\0"), maxLength: 6 });

/** A function that builds a zod schema, with objects made by `object`. `self` is the whole schema. */
export const zodRecipe = fc.letrec((tie) => {
  const inner = tie("recipe");
  const member = fc.oneof(inner, inner, fc.constant("self"));
  return {
    recipe: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("string", "short", "int", "number", "boolean", "null", "unknown", "tag"),
      having({ object: mapOf(key, fc.oneof(member, having({ optional: member }))) }),
      having({ loose: mapOf(key, member) }),
      ...["array", "record"].map((kind) => having({ [kind]: member })),
      ...["nullable", "readonly", "lazy", "refine", "later"].map((kind) =>
        having({ [kind]: inner }),
      ),
      having({ tuple: some(member) }),
      having({ union: some(inner) }),
      having({ xor: some(inner) }),
      having({ tagged: fc.tuple(member, member) }),
      having({ and: fc.tuple(inner, inner) }),
    ),
  };
}).recipe;

export function zodFrom(z, recipe, object) {
  const build = (part) => {
    if (typeof part === "string") {
      const special = {
        self: () => z.lazy(() => root),
        short: () => z.string().max(1),
        tag: () => z.literal(["a", 1]),
      };
      return (special[part] ?? z[part])();
    }
    const [[kind, inner]] = Object.entries(part);
    const shape = () => Object.fromEntries(Object.entries(inner).map(([k, v]) => [k, build(v)]));
    const isShort = (given) => JSON.stringify(given ?? null).length < 12;
    const special = {
      object: () => object(shape()),
      loose: () => z.looseObject(shape()),
      record: () => z.record(z.string().max(3), build(inner)),
      lazy: () => z.lazy(() => build(inner)),
      refine: () => build(inner).refine(isShort),
      later: () => build(inner).refine(async (given) => isShort(given)),
      and: () => z.intersection(...inner.map(build)),
      tagged: () =>
        z.discriminatedUnion(
          "kind",
          inner.map((a, index) => object({ kind: z.literal(["a", "ab"][index]), a: build(a) })),
        ),
    };
    return special[kind]?.() ?? z[kind](Array.isArray(inner) ? inner.map(build) : build(inner));
  };
  const root = build(recipe);
  return root;
}
