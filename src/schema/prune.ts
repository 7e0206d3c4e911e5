import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { resolveRef } from "./walk.ts";

/**
 * A copy of a JSON value without the fields that `additionalProperties: false` shuts out. A field
 * stays if any branch that the value may belong to allows it, so the copy must be validated again.
 */
export function withoutUndeclared(root: JsonSchema, json: unknown): unknown {
  function branchesOf(schema: unknown): JsonSchema[] {
    if (!isObject(schema)) return schema === false ? [] : [{}];
    if (typeof schema.$ref === "string") return branchesOf(resolveRef(root, schema.$ref));
    const options = schema.anyOf ?? schema.oneOf;
    return Array.isArray(options) ? options.flatMap(branchesOf) : [schema];
  }

  function prune(value: unknown, schemas: unknown[]): unknown {
    if (typeof value !== "object" || value === null) return value;
    const branches = schemas.flatMap(branchesOf).filter((branch) => mayHold(branch, value));
    if (branches.length === 0) return value;
    const inside = (member: unknown, pick: (branch: JsonSchema) => unknown): unknown => {
      const allowing = new Set(branches.map(pick).filter((schema) => schema !== false));
      return allowing.size > 0 ? prune(member, [...allowing]) : undefined;
    };
    if (Array.isArray(value)) {
      return value.map(
        (item, index) =>
          inside(item, ({ prefixItems, items }) => (prefixItems as unknown[])?.[index] ?? items) ??
          item,
      );
    }
    return Object.fromEntries(
      Object.entries(value)
        .map(([key, member]) => [key, inside(member, (branch) => fieldOf(branch, key))])
        .filter(([, member]) => member !== undefined),
    );
  }

  return prune(json, [root]);
}

function fieldOf(schema: JsonSchema, key: string): unknown {
  const { properties, patternProperties, additionalProperties } = schema;
  if (isObject(properties) && Object.hasOwn(properties, key)) return properties[key];
  return patternProperties ? true : additionalProperties;
}

/** Tells a union's branches apart by their type, their required fields and their constants. */
function mayHold(branch: JsonSchema, value: object): boolean {
  const kind = Array.isArray(value) ? "array" : "object";
  if (![branch.type ?? kind].flat().includes(kind)) return false;
  return ((branch.required ?? []) as string[]).every((key) => {
    const field = fieldOf(branch, key);
    const choices = isObject(field) && ("const" in field ? [field.const] : field.enum);
    if (!Object.hasOwn(value, key)) return false;
    return !Array.isArray(choices) || choices.includes(Reflect.get(value, key));
  });
}
