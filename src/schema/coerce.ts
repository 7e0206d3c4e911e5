// Forgives the two slips that models make in arguments: `null` for a field that they mean to leave
// out, and JSON text where an object or an array belongs. Validation comes afterwards, in full.
import type { JsonSchema } from "../api/types.ts";
import { isDeeperThan, isObject, parseOr } from "../util/json.ts";
import { type Alternative, ANYTHING, allows, alternativesOf, combine } from "./alternatives.ts";

/** The limit on a body's depth cannot see into its strings. */
const MAX_TEXT_DEPTH = 64;

interface Shape {
  alternatives: Alternative[];
  takesNull: boolean;
  takesJsonText: boolean;
  fields: Map<string, Field>;
  items: Map<number, Shape>;
}

interface Field {
  shape: Shape;
  optional: boolean;
}

/** Returns a function that coerces a value for this schema, and copies only what it changes. */
export function createCoercer(root: JsonSchema): (value: unknown) => unknown {
  function descend(from: Alternative[], pick: (schema: JsonSchema) => unknown): Shape {
    return shapeOf(
      from.flatMap((parts) =>
        parts.map((part) => alternativesOf(root, pick(part))).reduce(combine, ANYTHING),
      ),
    );
  }

  function fieldOf(shape: Shape, key: string): Field {
    const objects = shape.alternatives.filter((parts) => allows(parts, "object"));
    const named = objects.filter((parts) => parts.some((part) => declares(part, key)));
    // Undeclared keys share one entry, so that callers cannot grow the cache.
    const slot = named.length > 0 ? `.${key}` : "";
    let field = shape.fields.get(slot);
    if (!field) {
      field = {
        shape: descend(named.length > 0 ? named : objects, (part) =>
          declares(part, key) ? (part.properties as JsonSchema)[key] : undeclared(part, named),
        ),
        optional: named.some((parts) => !parts.some((part) => requires(part, key))),
      };
      shape.fields.set(slot, field);
    }
    return field;
  }

  function itemOf(shape: Shape, index: number): Shape {
    let item = shape.items.get(index);
    if (!item) {
      const arrays = shape.alternatives.filter((parts) => allows(parts, "array"));
      item = descend(arrays, (part) => (part.prefixItems as unknown[])?.[index] ?? part.items);
      shape.items.set(index, item);
    }
    return item;
  }

  function coerce(value: unknown, shape: Shape): unknown {
    if (typeof value === "string" && shape.takesJsonText) {
      const decoded = decode(value);
      return decoded ? coerce(decoded, shape) : value;
    }
    if (typeof value !== "object" || value === null || shape.alternatives.every(isOpen))
      return value;
    return Array.isArray(value) ? coerceArray(value, shape) : coerceObject(value, shape);
  }

  function coerceArray(value: unknown[], shape: Shape): unknown[] {
    const tupleLength = Math.max(
      0,
      ...shape.alternatives.flat().map((part) => (part.prefixItems as unknown[])?.length ?? 0),
    );
    let result = value;
    value.forEach((item, index) => {
      const coerced = coerce(item, itemOf(shape, Math.min(index, tupleLength)));
      if (coerced === item) return;
      if (result === value) result = [...value];
      result[index] = coerced;
    });
    return result;
  }

  function coerceObject(value: object, shape: Shape): object {
    let result = value as Record<string, unknown>;
    for (const [key, member] of Object.entries(value)) {
      if (typeof member === "number" || typeof member === "boolean") continue;
      const field = shape.fields.get(`.${key}`) ?? fieldOf(shape, key);
      const absent = member === null && field.optional && !field.shape.takesNull;
      const coerced = absent ? undefined : coerce(member, field.shape);
      if (coerced === member) continue;
      if (result === value) result = { ...value };
      if (absent) delete result[key];
      else result[key] = coerced;
    }
    return result;
  }

  let top: Shape | undefined;
  return (value) => {
    top ??= shapeOf(alternativesOf(root, root));
    return coerce(value, top);
  };
}

function shapeOf(alternatives: Alternative[]): Shape {
  const takes = (type: string): boolean => alternatives.some((parts) => allows(parts, type));
  return {
    alternatives,
    takesNull: takes("null"),
    takesJsonText: !takes("string") && (takes("object") || takes("array")),
    fields: new Map(),
    items: new Map(),
  };
}

function isOpen(parts: Alternative): boolean {
  return parts.length === 0;
}

function declares({ properties }: JsonSchema, key: string): boolean {
  return isObject(properties) && Object.hasOwn(properties, key);
}

function requires({ required }: JsonSchema, key: string): boolean {
  return Array.isArray(required) && required.includes(key);
}

/** The schema of a key that `part` does not name: open if a sibling part or a pattern may. */
function undeclared(part: JsonSchema, named: Alternative[]): unknown {
  return named.length > 0 || part.patternProperties ? true : part.additionalProperties;
}

function decode(text: string): object | undefined {
  if (isDeeperThan(text, MAX_TEXT_DEPTH)) return undefined;
  const value = parseOr(text, null);
  return typeof value === "object" && value !== null ? value : undefined;
}
