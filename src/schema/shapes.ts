// What a schema lets stand at each place in a value, seen through its unions and references. The
// answer may allow more than the schema does, and never less, so acting on it spoils no valid value.
import type { JsonSchema } from "../api/types.ts";
import { isObject, typeOf } from "../util/json.ts";
import type { Budget } from "./budget.ts";
import { createResolver, refOf } from "./references.ts";
import { requiredOf } from "./walk.ts";

/** JSON's types as bits. */
export const TYPES = {
  null: 1,
  boolean: 2,
  integer: 4,
  number: 12,
  string: 16,
  array: 32,
  object: 64,
};
const ANY_TYPE = 127;

/** A schema's own keywords, and groups of shapes. One of each group applies along with them. */
export interface Shape {
  own: JsonSchema;
  groups: Shape[][];
  types: number;
}

/** A position in a value. */
export interface Place {
  types: number;
  /** A value here fits one of these. */
  shapes: Shape[];
  /** For a field: how the object's schema names it. */
  need: number;
}

const UNNAMED = 0;
export const OPTIONAL = 1;
const REQUIRED = 2;

const ANYTHING: Shape = { own: {}, groups: [], types: ANY_TYPE };
const NOTHING: Shape = { own: {}, groups: [], types: 0 };

export class Shapes {
  readonly #resolve: (node: JsonSchema) => unknown;
  readonly #shapes = new Map<unknown, Shape>();

  constructor(root: JsonSchema) {
    this.#resolve = createResolver(root);
  }

  of(schema: unknown): Shape {
    if (!isObject(schema)) return schema === false ? NOTHING : ANYTHING;
    const known = this.#shapes.get(schema);
    if (known) return known;
    // This is what a schema sees that reaches itself through nothing but references.
    this.#shapes.set(schema, ANYTHING);
    const groups = [
      ...[schema.anyOf, schema.oneOf].filter(Array.isArray),
      ...[schema.allOf ?? []].flat().map((part) => [part]),
      ...(refOf(schema) === undefined ? [] : [[this.#resolve(schema)]]),
    ].map((group) => group.map((branch) => this.of(branch)));
    const types = groups.reduce((all, group) => all & typesOf(group), ownTypes(schema));
    const shape = { own: schema, groups, types };
    this.#shapes.set(schema, shape);
    return shape;
  }

  placeOf(schema: unknown, need = UNNAMED): Place {
    const shape = this.of(schema);
    return { types: shape.types, shapes: [shape], need };
  }

  /** The shapes that an object or array may have, told apart by type, required fields and tags. */
  narrow(shapes: Shape[], value: object, budget: Budget): Shape[] {
    const [only] = shapes;
    if (shapes.length === 1 && only?.groups.length === 0) return shapes;
    const type = Array.isArray(value) ? TYPES.array : TYPES.object;
    const keep = (group: Shape[], mayHold: (own: JsonSchema) => boolean): Shape[] => {
      const fitting: Shape[] = [];
      budget.spend(2 * group.length);
      for (const shape of group) {
        if (!(shape.types & type) || !mayHold(shape.own)) continue;
        const groups = shape.groups.map((inner) => keep(inner, mayHold));
        if (groups.length === 0) fitting.push(shape);
        else if (groups.every((inner) => inner.length > 0)) fitting.push({ ...shape, groups });
      }
      return fitting;
    };
    const fitting = keep(shapes, (own) => hasRequired(own, value) && hasTags(own, value));
    // A value that is wrong is still read as well as it can be, so that only its real faults are named.
    return fitting.length > 0 ? fitting : keep(shapes, (own) => hasTags(own, value));
  }

  /** The place of a field or an item, in a value that has one of these shapes. */
  inside(shapes: Shape[], key: string | number, budget: Budget): Place {
    let either: Place | undefined;
    for (const { own, groups } of shapes) {
      budget.spend(1);
      let place = this.#ownPlace(own, key);
      for (const group of groups) place = both(place, this.inside(group, key, budget));
      either = either ? oneOf(either, place) : place;
    }
    return either ?? this.placeOf(true);
  }

  #ownPlace(own: JsonSchema, key: string | number): Place {
    const { properties, patternProperties, additionalProperties, prefixItems, items } = own;
    if (typeof key === "number") return this.placeOf((prefixItems as unknown[])?.[key] ?? items);
    const isDeclared = isObject(properties) && Object.hasOwn(properties, key);
    const need = requiredOf(own).includes(key) ? REQUIRED : isDeclared ? OPTIONAL : UNNAMED;
    if (isDeclared) return this.placeOf(properties[key], need);
    return this.placeOf(patternProperties ? true : additionalProperties, need);
  }
}

/** The constants that a schema names, in any branch. */
export function choicesOf(shape: Shape): unknown[] {
  const reached = new Set([shape]);
  for (const { groups } of reached) for (const inner of groups.flat()) reached.add(inner);
  return [...reached].flatMap(({ own }) => constantsOf(own) ?? []);
}

/** Whether the schema says nothing about what is inside a value here. */
export function isOpen({ shapes }: Place): boolean {
  return shapes.includes(ANYTHING);
}

function both(left: Place, right: Place): Place {
  // Whatever fits both fits either, so it is safe to go on with the shapes of both as a choice.
  const shapes = isOpen(left) ? right.shapes : isOpen(right) ? left.shapes : united(left, right);
  return { types: left.types & right.types, shapes, need: Math.max(left.need, right.need) };
}

function oneOf(left: Place, right: Place): Place {
  const isOptional = left.need === OPTIONAL || right.need === OPTIONAL;
  const need = isOptional ? OPTIONAL : Math.min(left.need, right.need);
  return { types: left.types | right.types, shapes: united(left, right), need };
}

function united(left: Place, right: Place): Shape[] {
  return [...new Set([...left.shapes, ...right.shapes])];
}

function typesOf(shapes: Shape[]): number {
  return shapes.reduce((types, shape) => types | shape.types, 0);
}

function ownTypes(schema: JsonSchema): number {
  const bits = (names: unknown[]): number =>
    names.reduce<number>((types, name) => types | TYPES[name as keyof typeof TYPES], 0);
  const constants = constantsOf(schema);
  return (
    (schema.type ? bits([schema.type].flat()) : ANY_TYPE) &
    (constants ? bits(constants.map(typeOf)) : ANY_TYPE)
  );
}

function constantsOf(schema: unknown): unknown[] | undefined {
  if (!isObject(schema)) return undefined;
  if (schema.const !== undefined) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

function hasRequired(own: JsonSchema, value: object): boolean {
  return Array.isArray(value) || requiredOf(own).every((key) => Object.hasOwn(value, key));
}

/** Whether no field contradicts its constants. `null` and text that may yet be decoded do not. */
function hasTags({ properties }: JsonSchema, value: object): boolean {
  if (!isObject(properties) || !isObject(value)) return true;
  for (const key in properties) {
    const member = value[key];
    const isScalar = typeof member !== "object" && Object.hasOwn(value, key);
    const constants = isScalar && constantsOf(properties[key]);
    if (!constants || constants.includes(member)) continue;
    if (constants.some((constant) => typeof constant === typeof member)) return false;
  }
  return true;
}
