// Brings a JSON Schema of any draft to 2020-12, so that nothing else has to know the older ones.
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { mapSchema, SCHEMA_SLOTS } from "./walk.ts";

const LISTS = ["enum", "required", "allOf", "anyOf", "oneOf", "prefixItems"];

/**
 * A schema of draft 4 or later, or of OpenAPI 3.0, as 2020-12, which is the default dialect and goes
 * undeclared. Throws if it is malformed in a way that a validator would pass over.
 */
export function toCurrentDraft(schema: JsonSchema): JsonSchema {
  const isField = ([key, value]: [string, unknown]): boolean =>
    !SCHEMA_SLOTS.has(key) && key !== "const" && isObject(value) && typeof value.type === "string";
  if (schema.type === undefined && Object.entries(schema).some(isField)) {
    throw new Error('it is a plain object of fields; wrap it in { type: "object", properties }');
  }
  return mapSchema(schema, ({ $schema, ...node }) => {
    assertWellFormed(node);
    return upgrade(node, schema.$id ?? schema.id);
  });
}

function assertWellFormed(node: JsonSchema): void {
  for (const keyword of LISTS) {
    const value = node[keyword] ?? [];
    if (!Array.isArray(value)) {
      throw new Error(`"${keyword}" must be a list, not ${JSON.stringify(value)}`);
    }
  }
  for (const [name, field] of Object.entries(node.properties ?? {})) {
    if (!isObject(field) && typeof field !== "boolean") {
      throw new Error(`the field "${name}" needs a schema, such as { type: "string" }`);
    }
  }
}

/** Changes `node`, whose children are 2020-12 already. */
function upgrade(node: JsonSchema, rootId: unknown): JsonSchema {
  if (Array.isArray(node.items)) {
    node.prefixItems = node.items;
    node.items = node.additionalItems ?? true;
    delete node.additionalItems;
  }
  upgradeBounds(node);
  upgradeReferences(node, rootId);
  return node.nullable === true ? orNull(node) : node;
}

function upgradeBounds(node: JsonSchema): void {
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (node[flag] === false) delete node[flag];
    if (node[flag] !== true) continue;
    node[flag] = node[bound];
    delete node[bound];
  }
}

function upgradeReferences(node: JsonSchema, rootId: unknown): void {
  if (node.$recursiveRef === "#") node.$ref = "#";
  delete node.$recursiveRef;
  delete node.$recursiveAnchor;
  if (typeof node.$ref === "string" && node.$ref.startsWith(`${rootId}#`)) {
    node.$ref = node.$ref.slice(String(rootId).length);
  }
}

/** OpenAPI 3.0's `nullable`. Ignoring it would drop a `null` that was meant to clear a field. */
function orNull({ nullable, ...node }: JsonSchema): JsonSchema {
  if (
    node.type === undefined ||
    ["$ref", "const", "allOf", "anyOf", "oneOf"].some((key) => key in node)
  ) {
    return { anyOf: [node, { type: "null" }] };
  }
  node.type = [...new Set([node.type, "null"].flat())];
  if (Array.isArray(node.enum)) node.enum = [...new Set([...node.enum, null])];
  return node;
}
