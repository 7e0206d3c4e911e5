import type { JsonSchema } from "../api.ts";
import { isObject } from "../digest.ts";

/** Keywords whose value maps names to schemas. */
const SCHEMA_MAPS = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "$defs",
  "definitions",
]);

/** Keywords whose value is a schema or a list of schemas. */
const SCHEMA_SLOTS = new Set([
  "items",
  "prefixItems",
  "additionalItems",
  "unevaluatedItems",
  "contains",
  "additionalProperties",
  "unevaluatedProperties",
  "propertyNames",
  "allOf",
  "anyOf",
  "oneOf",
  "not",
  "if",
  "then",
  "else",
]);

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

/** What a `#/…` reference points to. */
export function resolveRef(root: JsonSchema, ref: string): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  return ref
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<unknown>((node, step) => (node as JsonSchema | undefined)?.[step], root);
}

/** A schema's meaning without its prose, so that rewording a description changes no digest. */
export function withoutProse(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ description, title, examples, $comment, ...rest }) => rest);
}

/** A schema of draft 4 or later as 2020-12, which is the default dialect and goes undeclared. */
export function toCurrentDraft(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ $schema, ...node }) => {
    if (Array.isArray(node.items)) {
      node.prefixItems = node.items;
      node.items = node.additionalItems ?? true;
      delete node.additionalItems;
    }
    for (const [flag, bound] of [
      ["exclusiveMinimum", "minimum"],
      ["exclusiveMaximum", "maximum"],
    ] as const) {
      if (node[flag] === false) delete node[flag];
      if (node[flag] !== true) continue;
      node[flag] = node[bound];
      delete node[bound];
    }
    return node;
  });
}
