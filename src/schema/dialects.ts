// A tool's input schema as each model API takes it. What a model is told may be looser than the
// schema, which the pipeline still enforces in full.
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { inlineRefs, mapSchema, requiredOf } from "./walk.ts";

/** Lookarounds, backreferences, named groups and Unicode classes. */
const UNPORTABLE_PATTERN = /\(\?[=!<]|\\[1-9kpP]/;
const PLAIN_KEY = /^[\w.-]{1,64}$/;
const BASIC_KEYWORDS = new Set(
  `type description nullable properties required items anyOf
  minimum maximum minItems maxItems minLength maxLength`.split(/\s+/),
);
/** Keywords that the basic dialect lacks and that a model can follow in prose. */
const TOLD_IN_PROSE =
  /^(enum|format|pattern|default|exclusiveM\w+|multipleOf|uniqueItems|prefixItems)$/;

/** JSON Schema as every API takes it: a plain object at the root, and no exotic patterns. */
export function portableSchema(schema: JsonSchema): JsonSchema {
  const isCompound = ["anyOf", "oneOf", "allOf", "$ref"].some((keyword) => keyword in schema);
  const root = { ...(isCompound ? flatten(inlineRefs(schema)) : schema) };
  for (const keyword of ["not", "enum", "const", "if", "then", "else"]) delete root[keyword];
  return mapSchema({ ...root, properties: root.properties ?? {} }, ({ $schema, ...node }) => {
    if (UNPORTABLE_PATTERN.test(`${node.pattern}`)) delete node.pattern;
    // zod states these for every integer.
    if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
    if ([node.type].flat().includes("array") && !isObject(node.items)) node.items = {};
    return node;
  });
}

/** For Anthropic, which refuses a field named like `$top` or `filter[name]`: those go in prose. */
export function plainKeyedSchema(schema: JsonSchema): JsonSchema {
  const root = portableSchema(schema);
  const { plain = [], odd } = Object.groupBy(Object.entries(root.properties ?? {}), ([name]) =>
    PLAIN_KEY.test(name) ? "plain" : "odd",
  );
  if (!odd) return root;
  const required = requiredOf(root);
  const notes = odd.map(([name, field]) => {
    const need = required.includes(name) ? "Required" : "Optional";
    return `${need} field ${JSON.stringify(name)}: ${JSON.stringify(field)}.`;
  });
  return {
    ...root,
    description: [root.description, ...notes].filter(Boolean).join(" "),
    properties: Object.fromEntries(plain),
    required: required.filter((name) => PLAIN_KEY.test(name)),
    additionalProperties: true,
  };
}

/** The OpenAPI subset that Gemini takes, and that servers which ignore `$ref` understand. */
export function basicSchema(schema: JsonSchema): JsonSchema {
  return mapSchema(portableSchema(inlineRefs(schema)), (given) => {
    const node = given.allOf ? mergeAll(given) : given;
    if ("const" in node) node.enum = [node.const];
    if (node.oneOf) node.anyOf = node.oneOf;
    if (Array.isArray(node.type)) {
      const types = node.type.filter((type) => type !== "null");
      if (types.length < node.type.length) node.nullable = true;
      if (types.length > 1) node.anyOf ??= types.map((type) => ({ type, items: node.items }));
      node.type = types.length === 1 ? types[0] : undefined;
    }
    if (isObject(node.properties)) {
      const fields = Object.entries(node.properties).filter(([, field]) => field !== false);
      node.properties = Object.fromEntries(fields.map(([k, v]) => [k, v === true ? {} : v]));
    }
    node.required &&= requiredOf(node).filter((name) => Object.hasOwn(node.properties ?? {}, name));

    const basic: JsonSchema = {};
    const notes = [node.description];
    for (const [keyword, value] of Object.entries(node)) {
      const isNames = keyword === "enum" && [value].flat().every((v) => typeof v === "string");
      if (isNames) Object.assign(basic, { type: "string", enum: value });
      else if (BASIC_KEYWORDS.has(keyword)) basic[keyword] = value;
      else if (TOLD_IN_PROSE.test(keyword)) notes.push(`(${keyword}: ${JSON.stringify(value)})`);
    }
    return { ...basic, description: notes.filter(Boolean).join(" ") || undefined };
  });
}

function mergeAll({ allOf, ...node }: JsonSchema): JsonSchema {
  const parts = [allOf].flat().filter(isObject);
  if (parts.some((part) => part.properties)) return flatten({ ...node, allOf });
  return Object.assign({}, ...parts, node);
}

/** One object schema that accepts at least what a union or an intersection of objects does. */
function flatten({ allOf, anyOf, oneOf, ...own }: JsonSchema): JsonSchema {
  const parts = branchesOf(allOf);
  const unions = [anyOf, oneOf].map(branchesOf).filter((branches) => branches.length > 0);
  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [own, ...parts, ...unions.flat()]) {
    for (const [name, field] of Object.entries(properties ?? {})) {
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(field), field));
    }
  }
  const fields = [...variants].map(([name, all]) => [name, unite([...all.values()])]);
  const shared = unions.flatMap((branches) =>
    branches.map(requiredOf).reduce((left, right) => left.filter((name) => right.includes(name))),
  );
  const notes = unions.map((branches) => `Give one of: ${branches.map(outline).join("; ")}.`);
  return {
    ...own,
    type: "object",
    description: [own.description, ...notes].filter(Boolean).join(" ") || undefined,
    properties: Object.fromEntries(fields),
    required: [...new Set([...[own, ...parts].flatMap(requiredOf), ...shared])],
  };
}

function branchesOf(list: unknown): JsonSchema[] {
  return Array.isArray(list) ? list.filter(isObject).map(flatten) : [];
}

function unite(fields: unknown[]): unknown {
  if (fields.length === 1) return fields[0];
  const tags = fields.map((field) => isObject(field) && field.const);
  const isTag = tags.every((tag) => typeof tag === "string");
  return isTag ? { type: "string", enum: [...new Set(tags)] } : { anyOf: fields };
}

/** `kind="card", last4, note?` */
function outline(branch: JsonSchema): string {
  const fields = branch.properties as Record<string, JsonSchema>;
  const required = requiredOf(branch);
  const names = [...new Set([...Object.keys(fields), ...required])].map((name) => {
    const tag = fields[name]?.const;
    if (tag !== undefined) return `${name}=${JSON.stringify(tag)}`;
    return required.includes(name) ? name : `${name}?`;
  });
  return `(${names.join(", ")})`;
}
