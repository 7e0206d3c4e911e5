// Changes a value that its schema would refuse into the one that was plainly meant. Validation comes
// afterwards, in full.

import type { JsonSchema } from "../api/types.ts";
import { isObject, typeOf } from "../util/json.ts";
import { MAX_EMBEDDED_DEPTH, parseEmbedded, weighJson } from "../util/weigh.ts";
import { Budget, isOverBudget } from "./budget.ts";
import { isOpen, OPTIONAL, type Place, Shapes, TYPES } from "./shapes.ts";
import { keysOf } from "./validator/keywords.ts";

const STEPS_PER_EXCEPTION = 500;

const MAY_BE_JSON = /^(?:\s*[[{]|-?\d[\d.eE+-]*$|true$|false$)/;

type Rewriter = (value: unknown) => unknown;

interface Edit {
  /** A quick test, which spares most strings and numbers a look at the schema. */
  mayApply(member: unknown): boolean;
  /** What to put in a member's place. `undefined` leaves a field out. */
  apply(member: unknown, place: Place, depth: number, budget: Budget): unknown;
}

/**
 * Forgives the slips that models and their hosts make in arguments: `null` for a field that they mean
 * to leave out, and a value written as text where the schema allows no text.
 */
export function createCoercer(root: JsonSchema): Rewriter {
  return createRewriter(root, {
    mayApply: (member) =>
      member === null || (typeof member === "string" && MAY_BE_JSON.test(member)),
    apply(member, { types, need }, depth, budget) {
      if (member === null && need === OPTIONAL && !(types & TYPES.null)) return undefined;
      const isDecodable = typeof member === "string" && !(types & TYPES.string);
      return isDecodable ? decode(member, types, depth, budget) : member;
    },
  });
}

/** Leaves out the fields that no branch of the schema allows. */
export function createPruner(root: JsonSchema): Rewriter {
  return createRewriter(root, {
    mayApply: () => true,
    apply: (member, { types }) => (types === 0 ? undefined : member),
  });
}

/**
 * Reads `null` as Go, Java and C# mean it, where the schema does not allow it: an optional field is
 * not set, and a list or a map is empty.
 */
export function createNullReader(root: JsonSchema): Rewriter {
  return createRewriter(root, {
    mayApply: (member) => member === null,
    apply(member, { types, need }) {
      if (types & TYPES.null) return member;
      if (need === OPTIONAL) return undefined;
      if (types === TYPES.array) return [];
      return types === TYPES.object ? {} : member;
    },
  });
}

/** The value that a text spells, if that is beyond doubt and of one of `types`. Else the text. */
function decode(text: string, types: number, depth: number, budget: Budget): unknown {
  // Many texts must not add up to more memory than one may take.
  budget.spend(weighJson(text));
  const value = parseEmbedded(text, MAX_EMBEDDED_DEPTH - depth);
  if (value === text) {
    budget.spend(STEPS_PER_EXCEPTION);
    return text;
  }
  // Where only whole numbers are allowed, "1.000" may well mean a thousand.
  const isPlain = typeof value !== "number" || /^-?\d+$/.test(text);
  const needed = isPlain
    ? TYPES[typeOf(value) as keyof typeof TYPES]
    : TYPES.number - TYPES.integer;
  return types & needed ? value : text;
}

/** A rewriter copies only what it changes. A value that is too much work stays as it is. */
function createRewriter(root: JsonSchema, edit: Edit): Rewriter {
  const shapes = new Shapes(root);

  function rewrite(given: unknown, place: Place, depth: number, budget: Budget): unknown {
    const value = edit.mayApply(given) ? edit.apply(given, place, depth, budget) : given;
    if (typeof value !== "object" || value === null || isOpen(place)) return value;
    const fitting = shapes.narrow(place.shapes, value, budget);
    const isAffected = (member: unknown): boolean =>
      typeof member === "object" || edit.mayApply(member);

    if (isObject(value)) {
      let result = value;
      for (const key of keysOf(value, budget)) {
        const member = value[key];
        if (!isAffected(member)) continue;
        const changed = rewrite(member, shapes.inside(fitting, key, budget), depth + 1, budget);
        if (changed === member) continue;
        if (result === value) result = { ...value };
        if (changed === undefined) delete result[key];
        else result[key] = changed;
      }
      return result;
    }

    const items = value as unknown[];
    let result = items;
    items.forEach((item, index) => {
      if (!isAffected(item)) return;
      const changed =
        rewrite(item, shapes.inside(fitting, index, budget), depth + 1, budget) ?? item;
      if (changed === item) return;
      if (result === items) result = [...items];
      result[index] = changed;
    });
    return result;
  }

  /** Most values have nothing to change, and then need no look at the schema. */
  function mayChange(value: unknown): boolean {
    if (edit.mayApply(value)) return true;
    if (typeof value !== "object" || value === null) return false;
    return (Array.isArray(value) ? value : Object.values(value)).some(mayChange);
  }

  return (value) => {
    try {
      if (!mayChange(value)) return value;
      return rewrite(value, shapes.placeOf(root), 0, new Budget(value)) ?? value;
    } catch (error) {
      if (isOverBudget(error)) return value;
      throw error;
    }
  };
}
