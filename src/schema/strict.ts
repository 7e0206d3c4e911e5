import * as z from "zod";
import { clone, util } from "zod/v4/core";

type Zod = z.core.$ZodType;

const CHILD_FIELDS = ["element", "innerType", "valueType", "rest", "left", "right", "catchall"];
const CHILD_LISTS = ["items", "options"];

/**
 * A copy of a schema in which every object that would drop an unknown field refuses it instead.
 * Children are reached through getters, so recursive schemas stay recursive.
 */
export function deepStrict(schema: Zod, copies = new Map<Zod, Zod>()): Zod {
  const known = copies.get(schema);
  if (known) return known;
  const strict = (child: unknown): Zod => deepStrict(child as Zod, copies);
  const def = (schema as z.core.$ZodTypes)._zod.def;
  // A catch would answer the refusal with its fallback, and lose the known fields too.
  if (def.type === "catch") return schema;
  const changes: Record<string, unknown> = {};

  for (const field of CHILD_FIELDS) {
    const child: unknown = Reflect.get(def, field);
    if (child) changes[field] = strict(child);
  }
  for (const field of CHILD_LISTS) {
    const children: unknown = Reflect.get(def, field);
    if (Array.isArray(children)) changes[field] = children.map(strict);
  }
  if (def.type === "pipe") {
    const side = ["transform", "unknown", "any"].includes(def.in._zod.def.type) ? "out" : "in";
    changes[side] = strict(def[side]);
  }
  if (def.type === "object") {
    changes.catchall ??= z.never();
    changes.shape = {};
    for (const key of Object.keys(def.shape)) {
      Object.defineProperty(changes.shape, key, {
        get: () => strict(def.shape[key]),
        enumerable: true,
        configurable: true,
      });
    }
  }

  // A lazy schema remembers what it resolved to, so its copy starts from a new definition.
  const base = def.type === "lazy" ? { type: "lazy", checks: def.checks, error: def.error } : def;
  if (def.type === "lazy") changes.getter = () => strict(def.getter());

  const copy =
    Object.keys(changes).length === 0 ? schema : clone(schema, util.mergeDefs(base, changes));
  copies.set(schema, copy);
  return copy;
}
