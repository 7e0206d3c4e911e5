// Finds and rewrites the schemas inside a JSON Schema.
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";

/** Keywords whose value maps names to schemas. */
const SCHEMA_MAPS = new Set(
  "properties patternProperties dependentSchemas dependencies $defs definitions".split(" "),
);

/** Keywords whose value is a schema or a list of schemas. */
export const SCHEMA_SLOTS = new Set(
  `items prefixItems additionalItems unevaluatedItems contains additionalProperties
  unevaluatedProperties propertyNames allOf anyOf oneOf not if then else`.split(/\s+/),
);

/** Rewrites a schema and each one inside it, innermost first. The original is not changed. */
export function mapSchema(
  schema: JsonSchema,
  rewrite: (node: JsonSchema) => JsonSchema,
): JsonSchema {
  const descend = (child: unknown): unknown => {
    if (Array.isArray(child)) return child.map(descend);
    return isObject(child) ? mapSchema(child, rewrite) : child;
  };
  const node = { ...schema };
  for (const [keyword, value] of Object.entries(schema)) {
    if (SCHEMA_SLOTS.has(keyword)) node[keyword] = descend(value);
    else if (SCHEMA_MAPS.has(keyword) && isObject(value)) {
      node[keyword] = Object.fromEntries(Object.entries(value).map(([k, v]) => [k, descend(v)]));
    }
  }
  return rewrite(node);
}

/** A schema and each one inside it, innermost first. References are not followed. */
export function subschemasOf(schema: JsonSchema): JsonSchema[] {
  const children = Object.entries(schema).flatMap(([keyword, value]) => {
    if (SCHEMA_SLOTS.has(keyword)) return value;
    return SCHEMA_MAPS.has(keyword) && isObject(value) ? Object.values(value) : [];
  });
  return [...children.filter(isObject).flatMap(subschemasOf), schema];
}

export function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}

/** What a `#/…` reference points to. */
export function resolveRef(root: JsonSchema, ref: string): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  return ref
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<unknown>((node, step) => (node as JsonSchema | undefined)?.[step], root);
}

/** References that refer to each other can multiply without bound. */
const MAX_EXPANSIONS = 500;

/** A schema without references. One that recurses keeps only its type. */
export function inlineRefs(root: JsonSchema): JsonSchema {
  let expansions = 0;
  const expand = ({ $defs, definitions, ...schema }: JsonSchema, path: string[]): JsonSchema =>
    mapSchema(schema, ({ $ref, ...node }) => {
      const target = typeof $ref === "string" && resolveRef(root, $ref);
      if (!isObject(target)) return node;
      const isTooDeep = path.includes(`${$ref}`) || ++expansions > MAX_EXPANSIONS;
      const inlined = isTooDeep ? { type: target.type } : expand(target, [...path, `${$ref}`]);
      return { ...inlined, ...node };
    });
  return expand(root, ["#"]);
}

/** A schema as it must read at `pointer` in another document: its `#` references move with it. */
export function movedTo(pointer: string, schema: JsonSchema): JsonSchema {
  return mapSchema(schema, (node) =>
    typeof node.$ref === "string" && /^#(\/|$)/.test(node.$ref)
      ? { ...node, $ref: pointer + node.$ref.slice(1) }
      : node,
  );
}

/** A schema's meaning without its prose, so that rewording a description changes no digest. */
export function withoutProse(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ description, title, examples, $comment, ...rest }) => rest);
}

/** What may stand beside a reference and not change the meaning of its target. */
const BESIDE_REF = /^(\$defs|definitions|\$id|title|description)$/;

/**
 * The same schema with its fields where clients look for them. Zod makes the root a bare reference
 * if it has an `id`, and MCP clients of 2025 refuse a whole list for one field that is a boolean.
 */
export function withPlainRoot(schema: JsonSchema): JsonSchema {
  const { $ref, ...rest } = schema;
  const target = typeof $ref === "string" && resolveRef(schema, $ref);
  const isBare = isObject(target) && Object.keys(rest).every((key) => BESIDE_REF.test(key));
  const root = isBare ? { ...target, ...rest } : schema;
  if (!isObject(root.properties)) return root;
  const fields = Object.entries(root.properties).map(([name, field]) => [
    name,
    typeof field !== "boolean" ? field : field ? {} : { not: {} },
  ]);
  return { ...root, properties: Object.fromEntries(fields) };
}
