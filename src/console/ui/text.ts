import { messageOf } from "../../api/errors.ts";
import { canonicalJson, isExact, isObject } from "../../util/json.ts";

export const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/g;

/** Throws unless `text` is a number that will arrive with every digit that was typed. */
export function parseNumber(text: string): number {
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text))
    throw new Error("Type a number such as 1200.5, with no commas or spaces.");
  const sent = JSON.stringify(Number(text));
  if (!isExact(text))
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
  const tokens = text.match(JSON_TOKEN) ?? [];
  for (const token of tokens) if (/^-?\d/.test(token)) parseNumber(token);
  if (tokens.length > (JSON.stringify(value).match(JSON_TOKEN)?.length ?? 0))
    throw new Error("An object has the same name twice. Only its last value would be sent.");
  return value;
}

/** The order of an object's keys does not matter. */
export function sameJson(a: unknown, b: unknown): boolean {
  return canonicalJson(a) === canonicalJson(b);
}

/** What draws nothing, passes for a space or reorders text. U+2800 is the blank of Braille. */
const UNSEEN = /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Escapes the characters that cannot be seen, so that an approver reads what will run. */
export function spellOut(json: string): string {
  return json.replace(UNSEEN, (char) =>
    char.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

export function formatJson(value: unknown, indent = 2): string {
  return spellOut(JSON.stringify(value, null, indent) ?? "null");
}

export function formatCount(count: number): string {
  return count.toLocaleString("en");
}

/** A model's answer may cost a fraction of a cent. */
export function formatUsd(usd: number): string {
  return usd.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    maximumFractionDigits: usd < 0.001 ? 6 : usd < 1 ? 4 : 2,
  });
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${(ms / 60_000).toFixed(1)} min`;
  return `${(ms / 3_600_000).toFixed(1)} h`;
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** The start of an input, for one line of a list. */
export function preview(input: unknown): string {
  if (!isObject(input)) return formatJson(input, 0).slice(0, 200);
  const fields = Object.entries(input).map(
    ([name, value]) => `${formatJson(name).slice(1, -1)}: ${formatJson(value, 0)}`,
  );
  return fields.join(", ").slice(0, 200);
}
