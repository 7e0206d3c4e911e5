// Wrangler does not check types, so a misspelt `approval` or `beforeToolCall` would otherwise start
// cleanly and guard nothing. Every object of options is held to a list of its names here.

import { isObject } from "./json.ts";

/** Stands for an option that must be a function. */
export const FUNCTION: unique symbol = Symbol("function");

/** By name: `true`, the names of a nested object, or text that says why the name is refused here. */
export interface Names {
  [name: string]: true | typeof FUNCTION | Names | string;
}

/** Every option of `T`. The compiler keeps the list complete. */
export type OptionNames<T> = Record<keyof T, true | typeof FUNCTION | Names>;

/** The least `likeness` at which one name is taken for a slip of another. */
const ALIKE = 0.45;

/** Stops the Worker if `given` has an option that `names` lacks. */
export function checkOptions(subject: string, given: unknown, names: Names): void {
  const problem = unknownOption(given, names);
  if (problem) throw new Error(`Toolpost: ${subject} cannot work: ${problem}.`);
}

/** Names the first unknown option at any depth, and what was likely meant. */
export function unknownOption(given: unknown, names: Names, path?: string): string | undefined {
  if (!isObject(given)) return `${path ?? "its options"} must be an object`;
  const known = Object.keys(names).filter((name) => typeof names[name] !== "string");
  for (const name of namesIn(given, known, names)) {
    const rule = Object.hasOwn(names, name) ? names[name] : adviceOn(name, known);
    const fullName = path ? `${path}.${name}` : name;
    if (typeof rule === "string") return `it has no option "${fullName}" (${rule})`;
    const isUnfit = rule === FUNCTION && given[name] != null && typeof given[name] !== "function";
    if (isUnfit) return `${fullName} must be a function`;
    if (!isObject(rule) || !given[name]) continue;
    const problem = unknownOption(given[name], rule, fullName);
    if (problem) return problem;
  }
  return undefined;
}

/** What to tell someone who wrote `name` where only `known` names will do. */
export function adviceOn(name: string, known: readonly string[]): string {
  const meant = nearest(name, known);
  if (meant) return `did you mean "${meant}"?`;
  return known.length > 0 ? `it takes ${known.join(", ")}` : "it takes none";
}

/**
 * An instance of a class has its methods on its prototypes, and may have state and helpers of its
 * own. So once it has any option, only those of its methods that look like one are held to the list.
 */
function namesIn(given: Record<string, unknown>, known: string[], names: Names): string[] {
  const members = membersOf(given);
  if (!members.includes("constructor")) return members;
  const hasOption = known.some((name) => name in given);
  return members.filter(
    (name) =>
      Object.hasOwn(names, name) ||
      (name !== "constructor" &&
        (!hasOption || (nearest(name, known) && typeof given[name] === "function"))),
  );
}

/** Its own and inherited names, but for those of `Object.prototype`. */
function membersOf(object: object): string[] {
  const parent: object | null = Object.getPrototypeOf(object);
  return parent
    ? [...Object.getOwnPropertyNames(object), ...membersOf(parent)]
    : Object.keys(object);
}

function nearest(name: string, known: readonly string[]): string | undefined {
  return known
    .filter((other) => likeness(name, other) >= ALIKE)
    .sort((a, b) => likeness(name, b) - likeness(name, a))[0];
}

/** The share of letter pairs in common. Unlike an edit distance, it finds `approval` in `needsApproval`. */
function likeness(a: string, b: string): number {
  const [ours, theirs] = [pairsOf(a), pairsOf(b)];
  return (2 * ours.intersection(theirs).size) / (ours.size + theirs.size);
}

function pairsOf(name: string): Set<string> {
  const padded = ` ${name.toLowerCase()} `;
  return new Set(Array.from(padded.slice(1), (letter, index) => padded[index] + letter));
}
