// Finds and rewrites the schemas inside a JSON Schema.

import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { percentDecoded } from "../util/urls.ts";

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
  return rewrite(mapChildren(schema, (child) => mapSchema(child, rewrite)));
}

/** A copy of a schema, with the ones directly inside it rewritten. */
export function mapChildren(
  schema: JsonSchema,
  rewrite: (child: JsonSchema) => JsonSchema,
): JsonSchema {
  const descend = (child: unknown): unknown => {
    if (Array.isArray(child)) return child.map(descend);
    return isObject(child) ? rewrite(child) : child;
  };
  const node = { ...schema };
  for (const [keyword, value] of Object.entries(schema)) {
    if (SCHEMA_SLOTS.has(keyword)) node[keyword] = descend(value);
    else if (SCHEMA_MAPS.has(keyword) && isObject(value)) {
      node[keyword] = Object.fromEntries(Object.entries(value).map(([k, v]) => [k, descend(v)]));
    }
  }
  return node;
}

/** A schema and each one inside it, innermost first. References are not followed. */
export function subschemasOf(schema: JsonSchema): JsonSchema[] {
  return [...childrenOf(schema).flatMap(subschemasOf), schema];
}

export function childrenOf(schema: JsonSchema): JsonSchema[] {
  return Object.entries(schema)
    .flatMap(([keyword, value]) => {
      if (SCHEMA_SLOTS.has(keyword)) return value;
      return SCHEMA_MAPS.has(keyword) && isObject(value) ? Object.values(value) : [];
    })
    .filter(isObject);
}

/** The value of a keyword that holds a list, and may be absent. */
export function listOf(list: unknown): unknown[] {
  return Array.isArray(list) ? list : [];
}

export function requiredOf({ required }: JsonSchema): string[] {
  return listOf(required) as string[];
}

/** A schema with more sentences in its description. */
export function withNotes(schema: JsonSchema, notes: unknown[]): JsonSchema {
  const description = [schema.description, ...notes].filter(Boolean).join(" ");
  return description ? { ...schema, description } : schema;
}

/** What a `#/…` reference points to. */
export function resolveRef(root: JsonSchema, ref: string): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  return ref.split("/").slice(1).reduce<unknown>(stepInto, root);
}

/** Follows one step of a JSON Pointer, as a URI writes it. */
export function stepInto(node: unknown, step: string): unknown {
  const key = percentDecoded(step).replaceAll("~1", "/").replaceAll("~0", "~");
  return Object.hasOwn(Object(node), key) ? (node as JsonSchema)[key] : undefined;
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

/** Other validators read patterns and formats in their own ways, and may refuse what ours took. */
export function withoutPatterns(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ pattern, format, ...node }) => node);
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
