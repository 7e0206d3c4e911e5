// The keywords of JSON Schema that judge a value by itself, with no schema inside them.

import { format as FORMATS } from "@cfworker/json-schema";
import type { JsonSchema } from "../../api/types.ts";
import { canonicalJson, isObject, typeOf } from "../../util/json.ts";
import type { Budget } from "../budget.ts";
import type { Problem } from "../checked.ts";
import { compilePattern } from "./pattern.ts";

export interface Rule {
  holds(value: unknown, budget: Budget): boolean;
  problem: Problem;
}

type Size = (value: unknown, budget: Budget) => number | undefined;

const SIZES: Record<string, [unit: string, size: Size]> = {
  Length: ["characters", (v, budget) => (typeof v === "string" ? lengthOf(v, budget) : undefined)],
  Items: ["items", (value) => (Array.isArray(value) ? value.length : undefined)],
  Properties: ["fields", (v, budget) => (isObject(v) ? keysOf(v, budget).length : undefined)],
};

const NUMBER_RULES: Record<string, [phrase: string, (value: number, bound: number) => boolean]> = {
  minimum: ["at least", (value, bound) => value >= bound],
  maximum: ["at most", (value, bound) => value <= bound],
  exclusiveMinimum: ["more than", (value, bound) => value > bound],
  exclusiveMaximum: ["less than", (value, bound) => value < bound],
  multipleOf: ["a multiple of", isMultipleOf],
};

/** Formats that are cheap to check at any length. The others allow this many characters. */
const LONG_FORMATS = /^(uri|iri|url)(-reference)?$/;
const MAX_FORMAT_CHARS = 4096;

export function rulesOf(schema: JsonSchema): Rule[] {
  const rules: Rule[] = [];
  const add = (message: string, holds: Rule["holds"], kind?: Problem["kind"]): void =>
    void rules.push({ holds, problem: { path: [], message, kind } });

  if (schema.type) {
    const types = [schema.type].flat();
    const takesWhole = types.includes("integer");
    const holds = (value: unknown): boolean =>
      types.includes(typeOf(value)) || (takesWhole && Number.isInteger(value));
    add(`expected ${types.join(" or ")}`, holds, "type");
  }
  for (const choices of [schema.const !== undefined && [schema.const], schema.enum]) {
    if (!Array.isArray(choices)) continue;
    const listed = choices.slice(0, 50).map((choice) => JSON.stringify(choice));
    add(`expected ${listed.join(" or ") || "nothing"}`, isOneOf(choices), "constant");
  }
  for (const [keyword, [phrase, holds]] of Object.entries(NUMBER_RULES)) {
    const bound = schema[keyword];
    if (typeof bound !== "number") continue;
    add(`must be ${phrase} ${bound}`, (value) => typeof value !== "number" || holds(value, bound));
  }
  for (const [suffix, [unit, size]] of Object.entries(SIZES)) {
    const { [`min${suffix}`]: min, [`max${suffix}`]: max } = schema;
    if (typeof min === "number" && min > 0) {
      add(`must have at least ${min} ${unit}`, (v, budget) => (size(v, budget) ?? min) >= min);
    }
    if (typeof max === "number") {
      add(`must have at most ${max} ${unit}`, (v, budget) => (size(v, budget) ?? max) <= max);
    }
  }
  const { pattern, format, uniqueItems } = schema;
  if (typeof pattern === "string") {
    const matches = compilePattern(pattern);
    add(`must match ${pattern}`, (v, budget) => typeof v !== "string" || matches(v, budget));
  }
  if (typeof format === "string" && Object.hasOwn(FORMATS, format)) {
    add(
      `must be a valid ${format}`,
      (v, budget) => typeof v !== "string" || fits(format, v, budget),
    );
  }
  if (uniqueItems) {
    add("has duplicate items", (value, budget) => !Array.isArray(value) || isUnique(value, budget));
  }
  return rules;
}

export function keysOf(value: object, budget: Budget): string[] {
  const keys = Object.keys(value);
  // A wide object is a hash table, whose keys have to be sorted.
  budget.spend(keys.length * (keys.length > 1000 ? 4 : 1));
  return keys;
}

/** In code points. */
function lengthOf(text: string, budget: Budget): number {
  budget.spend(text.length / 16);
  let length = 0;
  for (let at = 0; at < text.length; length++) at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
  return length;
}

function isOneOf(choices: unknown[]): Rule["holds"] {
  const scalars = new Set(choices);
  const compounds = new Set(choices.filter(isCompound).map(canonicalJson));
  return (value, budget) =>
    isCompound(value)
      ? compounds.size > 0 && compounds.has(identityOf(value, budget))
      : scalars.has(value);
}

function isUnique(items: unknown[], budget: Budget): boolean {
  const scalars = new Set<unknown>();
  const compounds = new Set<string>();
  return items.every((item, index) => {
    budget.spend(4);
    if (isCompound(item)) compounds.add(identityOf(item, budget));
    else scalars.add(item);
    return scalars.size + compounds.size > index;
  });
}

function isCompound(value: unknown): boolean {
  return typeof value === "object" && value !== null;
}

function identityOf(value: unknown, budget: Budget): string {
  const json = canonicalJson(value);
  budget.spend(json.length);
  return json;
}

/** In decimal, as both were written: in binary, 19.99 is no multiple of 0.01. */
function isMultipleOf(value: number, divisor: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(divisor)) return value % divisor === 0;
  const [digits, exponent] = decimalOf(value);
  const [unit, unitExponent] = decimalOf(divisor);
  const scale = 10n ** BigInt(Math.abs(exponent - unitExponent));
  return (
    unit !== 0n &&
    (exponent > unitExponent ? (digits * scale) % unit : digits % (unit * scale)) === 0n
  );
}

function decimalOf(value: number): [digits: bigint, exponent: number] {
  const [mantissa = "", exponent] = value.toExponential().split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}

function fits(format: string, text: string, budget: Budget): boolean {
  const isLong = LONG_FORMATS.test(format);
  if (!isLong && text.length > MAX_FORMAT_CHARS) return false;
  budget.spend(8 + text.length * (format === "regex" || format.startsWith("idn") ? 64 : 1));
  // The library's test of a URL takes exponential time.
  if (format === "url") return /^(https?|ftp):\/\/\S+$/i.test(text) && URL.canParse(text);
  // Its other tests take memory for each character. Past the scheme and the host, a long URI, such as
  // a `data:` one, is judged the same without the characters that are allowed anywhere.
  const tail = text.slice(MAX_FORMAT_CHARS).replace(/(?<=[\w+/=.,;&~-]{2})[\w+/=.,;&~-]+/g, "");
  if (tail.length > 64 * MAX_FORMAT_CHARS) return false;
  return FORMATS[format]?.(text.slice(0, MAX_FORMAT_CHARS) + tail) ?? true;
}
