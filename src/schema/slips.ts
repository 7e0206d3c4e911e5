// The slips that servers in other languages make as they write a JSON Schema.

import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { mapSchema } from "./walk.ts";

const TYPE_NAMES = new Map([
  ["int", "integer"],
  ["long", "integer"],
  ["float", "number"],
  ["double", "number"],
  ["bool", "boolean"],
  ["str", "string"],
  ["list", "array"],
  ["dict", "object"],
]);

/** PHP writes an empty object as `[]`. */
function isEmptyList(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

/** Mends what would make another server's schema unusable, where its meaning is plain. */
export function withoutSlips(schema: JsonSchema): JsonSchema {
  if (!isObject(schema)) return isEmptyList(schema) ? {} : schema;
  return mapSchema(schema, (node) => {
    if (typeof node.type === "string") {
      const name = node.type.toLowerCase();
      node.type = TYPE_NAMES.get(name) ?? name;
      if (name === "" || name === "any") delete node.type;
    }
    // Draft 3's flag on the field itself, which is then the server's to enforce.
    if (typeof node.required === "boolean") delete node.required;
    if (!isObject(node.properties)) return node;
    const fields = Object.entries(node.properties).map(([name, field]) => [
      name,
      field === null || isEmptyList(field) ? {} : field,
    ]);
    return { ...node, properties: Object.fromEntries(fields) };
  });
}

/**
 * A schema without the keywords that say nothing: Go's `null`, and PHP's `[]` for no fields. A client
 * or a model's API refuses a whole list of tools for one of them.
 */
export function withoutUnset(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, (node) => {
    for (const keyword in node) {
      if (node[keyword] === null && keyword !== "default" && keyword !== "const")
        delete node[keyword];
    }
    return isEmptyList(node.properties) ? { ...node, properties: {} } : node;
  });
}
