// Brings a JSON Schema of any draft to 2020-12, so that nothing else has to know the older ones.

import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { toUnicodePattern } from "./validator/pattern.ts";
import { mapSchema, SCHEMA_SLOTS, stepInto } from "./walk.ts";

const LISTS = ["enum", "required", "allOf", "anyOf", "oneOf", "prefixItems"];
const JSON_TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const TUPLE_KEYWORDS = new Map([
  ["items", "prefixItems"],
  ["additionalItems", "items"],
]);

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
    upgradeTuple(node);
    upgradeBounds(node);
    upgradeReferences(node, schema);
    upgradePatterns(node);
    return node.nullable === true ? orNull(node) : node;
  });
}

function assertWellFormed(node: JsonSchema): void {
  for (const keyword of LISTS) {
    const value = node[keyword] ?? [];
    if (!Array.isArray(value)) {
      throw new Error(`"${keyword}" must be a list, not ${JSON.stringify(value)}`);
    }
  }
  for (const type of [node.type ?? []].flat()) {
    if (!JSON_TYPES.includes(type as string)) throw new Error(`"${type}" is not a JSON type`);
  }
  for (const [name, field] of Object.entries(node.properties ?? {})) {
    if (!isObject(field) && typeof field !== "boolean") {
      throw new Error(`the field "${name}" needs a schema, such as { type: "string" }`);
    }
  }
}

function upgradeTuple(node: JsonSchema): void {
  if (!Array.isArray(node.items)) return;
  node.prefixItems = node.items;
  node.items = node.additionalItems ?? true;
  delete node.additionalItems;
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

function upgradeReferences(node: JsonSchema, root: JsonSchema): void {
  if (node.$recursiveRef === "#") node.$ref = "#";
  delete node.$recursiveRef;
  delete node.$recursiveAnchor;
  if (typeof node.$ref !== "string") return;
  const rootId = String(root.$id ?? root.id);
  const ref = node.$ref.startsWith(`${rootId}#`) ? node.$ref.slice(rootId.length) : node.$ref;
  node.$ref = ref.startsWith("#/") ? upgradePointer(ref, root) : ref;
}

/** A pointer follows the schemas that the upgrade moves. `root` is the schema as it was given. */
function upgradePointer(pointer: string, root: JsonSchema): string {
  let upgraded = "#";
  let node: unknown = root;
  for (const step of pointer.split("/").slice(1)) {
    const isTuple = isObject(node) && Array.isArray(node.items);
    const renamed = isTuple && TUPLE_KEYWORDS.get(step);
    const isMoved = isObject(node) && node.nullable === true && needsUnion(node);
    upgraded += `${isMoved ? "/anyOf/0" : ""}/${renamed || step}`;
    node = stepInto(node, step);
  }
  return upgraded;
}

function upgradePatterns(node: JsonSchema): void {
  if (typeof node.pattern === "string") node.pattern = toUnicodePattern(node.pattern);
  if (!isObject(node.patternProperties)) return;
  node.patternProperties = Object.fromEntries(
    Object.entries(node.patternProperties).map(([key, field]) => [toUnicodePattern(key), field]),
  );
}

/** OpenAPI 3.0's `nullable`. Ignoring it would drop a `null` that was meant to clear a field. */
function orNull({ nullable, ...node }: JsonSchema): JsonSchema {
  if (needsUnion(node)) return { anyOf: [node, { type: "null" }] };
  node.type = [...new Set([node.type, "null"].flat())];
  if (Array.isArray(node.enum)) node.enum = [...new Set([...node.enum, null])];
  return node;
}

/** Whether adding to its `type` is not enough to let a schema take `null`. */
function needsUnion(node: JsonSchema): boolean {
  return (
    node.type === undefined ||
    ["$ref", "const", "allOf", "anyOf", "oneOf"].some((keyword) => keyword in node)
  );
}
