// A tool's input schema as each model API takes it. One schema that an API dislikes fails the whole
// request, so what is in doubt moves into a description. The pipeline still enforces all of it.
import type { JsonSchema } from "../api/types.ts";
import { isObject, typeOf } from "../util/json.ts";
import { flattenRoot, mergeBranches } from "./flatten.ts";
import { inlineRefs } from "./references.ts";
import { mapSchema, requiredOf, withNotes } from "./walk.ts";

/**
 * What some API's regular expressions lack: special groups, escapes of letters and digits, lazy and
 * long counts, and a bracket inside a class. llama.cpp also wants both anchors, and no other.
 */
const UNPORTABLE_PATTERN = /\(\?|\\\w|[*+?}]\?|\d{4}\}|\[[^\]]*\[|^[^^]|[^$]$|[^[]\^|\$.|^$/;
/** llama.cpp writes a rule for each repetition, and refuses a grammar that has too many. */
const MAX_PORTABLE_COUNT = 1000;
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];
const PLAIN_KEY = /^[\w.-]{1,64}$/;

const BASIC_KEYWORDS = new Set(
  `type description nullable properties required items anyOf
  minimum maximum minItems maxItems minLength maxLength`.split(/\s+/),
);
/** Keywords that the basic dialect lacks and that a model can follow in prose. */
const TOLD_IN_PROSE =
  /^(enum|format|pattern|default|exclusiveM\w+|multipleOf|uniqueItems|prefixItems|pr\w+Names|patternP\w+)$/;
/** The keywords that suggest a type, for a schema that states none. */
const TYPE_HINTS = {
  object: /^(properties|required|additionalProperties)$/,
  array: /Items$|^items$/,
  string: /Length$|^(pattern|format)$/,
  number: /imum$|^multipleOf$/,
};
const ANY_ITEM = ["string", "number", "boolean", "object"].map((type) => ({ type }));
const ANY_VALUE = [...ANY_ITEM, { type: "array", items: { anyOf: ANY_ITEM } }];

/** JSON Schema as every API takes it. */
export function portableSchema(schema: JsonSchema): JsonSchema {
  const root = mapSchema(flattenRoot(schema), portableNode);
  if (!takesAnyFields(root)) return { ...root, properties: root.properties ?? {} };
  // OpenAI insists on `properties`, and an empty one reads as "send {}".
  const open = { additionalProperties: true, ...root, properties: {} };
  return withNotes(open, ["Takes fields of any name."]);
}

function portableNode({ $schema, ...node }: JsonSchema): JsonSchema {
  const notes: string[] = [];
  for (const [keyword, value] of Object.entries(node)) {
    const isOdd =
      keyword === "pattern"
        ? UNPORTABLE_PATTERN.test(`${value}`)
        : COUNTS.includes(keyword) && Number(value) > MAX_PORTABLE_COUNT;
    const isUnset = value === null && keyword !== "const" && keyword !== "default";
    // A format says the same as its pattern, in fewer words.
    if (isOdd && !(keyword === "pattern" && node.format)) notes.push(`(${keyword}: ${value})`);
    if (isOdd || isUnset) delete node[keyword];
  }
  // zod states these for every integer, and Go and Rust state larger ones.
  if (Number(node.minimum) <= Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (Number(node.maximum) >= Number.MAX_SAFE_INTEGER) delete node.maximum;
  if ([node.type].flat().includes("array") && !isObject(node.items)) node.items = {};
  if (node.required) node.required = [...new Set(requiredOf(node))];
  if (isObject(node.properties)) {
    const fields = Object.entries(node.properties).filter(([, field]) => field !== false);
    node.properties = Object.fromEntries(fields.map(([k, v]) => [k, v === true ? {} : v]));
  }
  return withNotes(node, notes);
}

/** A record or a free object. An empty `properties` alone is how servers write "no arguments". */
function takesAnyFields({ properties, additionalProperties }: JsonSchema): boolean {
  if (Object.keys(properties ?? {}).length > 0) return false;
  return Boolean(additionalProperties ?? !properties);
}

/**
 * For Anthropic, which refuses a field named like `$top` or `filter[name]`: those go in prose. `root`
 * must be flat.
 */
export function withPlainKeys(root: JsonSchema): JsonSchema {
  const { plain = [], odd } = Object.groupBy(Object.entries(root.properties ?? {}), ([name]) =>
    PLAIN_KEY.test(name) ? "plain" : "odd",
  );
  if (!odd) return root;
  // A reference may point into a field that is about to go.
  const inlined = JSON.stringify(root).includes('"#/properties/') && inlineRefs(root);
  if (inlined && JSON.stringify(inlined) !== JSON.stringify(root)) return withPlainKeys(inlined);
  const required = requiredOf(root);
  const notes = odd.map(([name, field]) => {
    const need = required.includes(name) ? "Required" : "Optional";
    return `${need} field ${JSON.stringify(name)}: ${JSON.stringify(field)}.`;
  });
  return {
    ...withNotes(root, notes),
    properties: Object.fromEntries(plain),
    required: required.filter((name) => PLAIN_KEY.test(name)),
    additionalProperties: true,
  };
}

export function plainKeyedSchema(schema: JsonSchema): JsonSchema {
  return withPlainKeys(portableSchema(schema));
}

/** The OpenAPI subset that Gemini takes, and that servers which ignore `$ref` understand. */
export function basicSchema(schema: JsonSchema): JsonSchema {
  return { properties: {}, ...basicNode(portableSchema(inlineRefs(schema))) };
}

/** Gemini wants one type on each schema, or else an `anyOf` with nothing beside it. */
function basicNode(schema: unknown): JsonSchema {
  const variants = variantsOf(schema);
  const values = variants.filter(({ type }) => type !== "null");
  const nullable = values.length < variants.length && { nullable: true };
  const [first = { type: "string" }, ...others] = values;
  const typed = [first, ...others].map((variant) => ({ ...typedNode(variant), ...nullable }));
  return others.length === 0 ? (typed[0] as JsonSchema) : { anyOf: typed };
}

/** A schema as a list of choices, each with one type and no branches. */
function variantsOf(schema: unknown): JsonSchema[] {
  if (!isObject(schema)) return schema === false ? [] : ANY_VALUE;
  const { allOf, anyOf, oneOf, ...own } = schema;
  if (Array.isArray(allOf)) {
    const parts = allOf.filter(isObject);
    if (parts.some((part) => part.properties)) return variantsOf(mergeBranches(schema));
    return variantsOf(Object.assign({ anyOf: anyOf ?? oneOf }, ...parts, own));
  }
  const branches = anyOf ?? oneOf;
  if (Array.isArray(branches)) {
    if (own.properties) return variantsOf(mergeBranches(schema));
    return branches.flatMap((branch, index) => {
      if (!isObject(branch)) return variantsOf(branch && own);
      // The shared description is told once.
      const { description } = withNotes(index === 0 ? own : {}, [branch.description]);
      return variantsOf({ ...own, ...branch, description });
    });
  }
  const { const: constant, ...node } = own;
  const choices = (constant === undefined ? node.enum : [constant]) as unknown[] | undefined;
  const hinted = Object.entries(TYPE_HINTS).find(([, hint]) =>
    Object.keys(node).some((keyword) => hint.test(keyword)),
  );
  const types = node.type ?? (choices?.length ? choices.map(typeOf) : hinted?.[0]);
  const typed = types ? [...new Set([types].flat())].map((type) => ({ type })) : ANY_VALUE;
  return typed.map((variant, index) => ({
    ...node,
    ...variant,
    description: index === 0 ? node.description : undefined,
    enum: choices?.filter((choice) => choice !== null),
  }));
}

function typedNode(node: JsonSchema): JsonSchema {
  const basic: JsonSchema = {};
  const notes: string[] = [];
  for (const [keyword, value] of Object.entries(node)) {
    if (value === undefined || /^(properties|required|items)$/.test(keyword)) continue;
    if (BASIC_KEYWORDS.has(keyword) || (keyword === "enum" && isNames(node)))
      basic[keyword] = value;
    else if (TOLD_IN_PROSE.test(keyword)) notes.push(`(${keyword}: ${JSON.stringify(value)})`);
  }
  if (node.type === "array") basic.items = basicNode(node.items);
  if (node.type !== "object") return withNotes(basic, notes);

  const { properties, additionalProperties: others } = node;
  const fields = Object.entries(properties ?? {});
  if (!takesAnyFields(node)) {
    basic.properties = Object.fromEntries(fields.map(([name, field]) => [name, basicNode(field)]));
    const required = requiredOf(node).filter((name) => Object.hasOwn(properties ?? {}, name));
    if (required.length > 0) basic.required = required;
  }
  if (isObject(others) && Object.keys(others).length > 0) {
    notes.push(
      `(${fields.length > 0 ? "other " : ""}fields of any name, each: ${JSON.stringify(others)})`,
    );
  }
  return withNotes(basic, notes);
}

/** Gemini's `enum` holds only strings, and no empty one. */
function isNames({ type, enum: choices }: JsonSchema): boolean {
  const names = choices as unknown[];
  return (
    type === "string" && names.length > 0 && names.every((name) => typeof name === "string" && name)
  );
}
