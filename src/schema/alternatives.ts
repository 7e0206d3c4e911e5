import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { resolveRef } from "./walk.ts";

/** One way to satisfy a schema: plain schemas that all apply at once. */
export type Alternative = JsonSchema[];

/** Bounds the product of nested unions. Past it, a schema is taken to allow anything. */
const MAX_ALTERNATIVES = 256;
export const ANYTHING: Alternative[] = [[]];

/** The ways to satisfy `schema`, through its unions and its references into `root`. */
export function alternativesOf(
  root: JsonSchema,
  schema: unknown,
  refs: unknown[] = [],
): Alternative[] {
  if (schema === false) return [];
  if (!isObject(schema) || refs.includes(schema)) return ANYTHING;
  const inner = (child: unknown): Alternative[] => alternativesOf(root, child, [...refs, schema]);
  const factors = [schema.anyOf, schema.oneOf]
    .filter(Array.isArray)
    .map((options) => options.flatMap(inner));
  if (Array.isArray(schema.allOf)) factors.push(...schema.allOf.map(inner));
  if (typeof schema.$ref === "string") factors.push(inner(resolveRef(root, schema.$ref)));
  return factors.reduce(combine, [[schema]]);
}

export function combine(left: Alternative[], right: Alternative[]): Alternative[] {
  if (left.length * right.length > MAX_ALTERNATIVES) return ANYTHING;
  return left.flatMap((first) => right.map((second) => [...first, ...second]));
}

export function allows(parts: Alternative, type: string): boolean {
  return parts.every((part) => {
    if (part.type !== undefined && ![part.type].flat().includes(type)) return false;
    const values = "const" in part ? [part.const] : part.enum;
    return !Array.isArray(values) || values.some((value) => typeOf(value) === type);
  });
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}
