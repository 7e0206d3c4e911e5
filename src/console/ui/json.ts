import { messageOf } from "../../api/errors.ts";
import { isObject } from "./format.ts";

export const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/g;

const digitsOf = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/** Throws unless `text` is a number that will arrive with every digit that was typed. */
export function parseNumber(text: string): number {
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text))
    throw new Error("Type a number such as 1200.5, with no commas or spaces.");
  const sent = JSON.stringify(Number(text));
  if (digitsOf(sent) !== digitsOf(text))
    throw new Error(`A number cannot hold ${text} exactly. It would be sent as ${sent}.`);
  return Number(text);
}

export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not JSON: ${messageOf(error)}`);
  }
  for (const [token] of text.matchAll(JSON_TOKEN)) if (/^-?\d/.test(token)) parseNumber(token);
  return value;
}

/** The order of an object's keys does not matter. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  if (!isObject(a) || !isObject(b)) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => sameJson(a[key], b[key]));
}
