// JSON as text and as values. JavaScript rounds a long number as it parses, and writes `null` for
// one that JSON lacks, so whatever others have written, or will read, goes through `parseExact` or
// `stringifyExact`.

/** The keys and indexes that lead to a value. */
export type Path = PropertyKey[];

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The name of a value's type in JSON. */
export function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** The value that `text` holds, or `otherwise` if `parse` refuses it. */
export function parseOr(
  text: string,
  otherwise: unknown,
  parse: (text: string) => unknown = JSON.parse,
): unknown {
  try {
    return parse(text);
  } catch {
    return otherwise;
  }
}

/** `items[0].price: message`, or the message alone at the root. */
export function atPath(path: Path, message: string): string {
  const steps = path.map((step, index) => {
    if (typeof step === "number") return `[${step}]`;
    const key = String(step).slice(0, 100);
    return /^[\w$]+$/.test(key) ? (index > 0 ? "." : "") + key : `[${JSON.stringify(key)}]`;
  });
  return path.length > 0 ? `${steps.join("")}: ${message}` : message;
}

/** A value that would not survive being parsed or written. The message names its field. */
export class LossyJsonError extends Error {
  constructor(path: Path, problem: string) {
    super(atPath(path, problem));
  }
}

/** `JSON.parse`, which also throws a `LossyJsonError` for a number that would lose digits. */
export function parseExact(json: string): unknown {
  const value: unknown = JSON.parse(json);
  assertExact(json);
  return value;
}

export function assertExact(json: string): void {
  for (const { digits, path } of inexactNumbers(json)) {
    throw new LossyJsonError(path, describeInexact(digits));
  }
}

/** An object or a list that is only passed on, and so is kept as its text. See `stringifyAround`. */
export class Unparsed {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

/**
 * The JSON of `holder`, with `json` as the value of its first field named `key`, which must be `null`.
 * It is in pieces, since joining them would copy `json`.
 */
export function stringifyAround(holder: object, key: string, json: string): string[] {
  const around = JSON.stringify(holder);
  const at = around.indexOf(`"${key}":null`) + `"${key}":`.length;
  return [around.slice(0, at), json, around.slice(at + "null".length)];
}

/** `JSON.parse` for what is only passed on: `JSON.stringify` writes each number as it was given. */
export function parseVerbatim(json: string): unknown {
  const [inexact] = inexactNumbers(json);
  if (!inexact) return JSON.parse(json);
  return JSON.parse(json, (_key, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context && !isExact(context.source)
      ? rawNumber(context.source)
      : value,
  );
}

/** What `JSON.stringify` writes as the digits that it was made from. */
export interface RawNumber {
  readonly rawJSON: string;
}

export const { rawJSON: rawNumber, isRawJSON: isRawNumber } = JSON as JSON & {
  rawJSON(digits: string): RawNumber;
  isRawJSON(value: unknown): value is RawNumber;
};

/** The same JSON, with a string of its digits in place of each number that would lose some. */
export function quoteInexact(json: string, isWanted = (_path: Path): boolean => true): string {
  let quoted = "";
  let end = 0;
  for (const { digits, index, path } of inexactNumbers(json)) {
    if (!isWanted(path)) continue;
    quoted += `${json.slice(end, index)}"${digits}"`;
    end = index + digits.length;
  }
  return quoted + json.slice(end);
}

export function describeInexact(digits: string): string {
  const shown = digits.length > 40 ? `${digits.slice(0, 40)}…` : digits;
  return `the number ${shown} cannot be held exactly`;
}

export interface InexactNumber {
  digits: string;
  /** Where it starts in the text. */
  index: number;
  /** It changes as the search goes on. */
  path: Path;
}

/** Up to 15 digits, with an exponent of up to two, always survive. Most texts stop at this test. */
const MAY_BE_INEXACT = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;
const NUMBER = /-?\d[\d.eE+-]*/y;

/** The numbers in a JSON text that parsing would change. */
export function inexactNumbers(json: string): Iterable<InexactNumber> {
  return MAY_BE_INEXACT.test(json) ? searchNumbers(json) : [];
}

function* searchNumbers(json: string): Generator<InexactNumber> {
  const path: Path = [];
  let stringStart = 0;
  for (let index = 0; index < json.length; index++) {
    const char = json.charAt(index);
    const last = path.length - 1;
    if (char === '"') {
      stringStart = index;
      index = endOfString(json, index);
    } else if (char === "[") path.push(0);
    else if (char === "{") path.push("");
    else if (char === "]" || char === "}") path.pop();
    else if (char === ":") path[last] = String(parseOr(json.slice(stringStart, index), ""));
    else if (char === "," && typeof path[last] === "number") path[last]++;
    else if (char === "-" || (char >= "0" && char <= "9")) {
      NUMBER.lastIndex = index;
      const digits = NUMBER.exec(json)?.[0] ?? char;
      if (!isExact(digits)) yield { digits, index, path };
      index += digits.length - 1;
    }
  }
}

/** Whether a number, once parsed and written again, still has the digits of this text. */
export function isExact(digits: string): boolean {
  if (!MAY_BE_INEXACT.test(digits)) return true;
  const number = Number(digits);
  if (!Number.isFinite(number)) return false;
  const given = significantOf(digits);
  if (given === significantOf(String(number))) return true;
  // C and its kin write a fraction with 17 digits, so their 0.1 arrives as 0.10000000000000001.
  return !Number.isInteger(number) && given === significantOf(number.toPrecision(17));
}

function significantOf(digits: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(digits.replace(/e.*|\./gi, ""))?.[0] ?? "";
}

/** `JSON.stringify`, which throws a `LossyJsonError` rather than leave out what a value holds. */
export function stringifyExact(value: unknown): string {
  let json: string;
  try {
    json = JSON.stringify(value) ?? "null";
  } catch (error) {
    assertWritable(value, []);
    throw error;
  }
  if (/null|\{\}/.test(json)) assertWritable(value, []);
  return json;
}

/** What `JSON.stringify` turns into `{}`. */
const OPAQUE = [Map, Set, Promise, Response, ArrayBuffer, Blob, ReadableStream];
/** Deeper than this, a value is taken to contain itself. */
const MAX_PATH = 1000;

function assertWritable(given: unknown, path: Path): void {
  const toJSON = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given) : given;
  if (typeof value === "bigint") throw new LossyJsonError(path, "JSON cannot hold a BigInt");
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new LossyJsonError(path, `JSON cannot hold ${value}`);
  }
  if (typeof value !== "object" || value === null) return;
  if (path.length > MAX_PATH) throw new LossyJsonError([], "it is not JSON");
  const isList = Array.isArray(value);
  const opaque =
    !isList && value.constructor !== Object && OPAQUE.find((type) => value instanceof type);
  if (opaque) throw new LossyJsonError(path, `JSON cannot hold a ${opaque.name}`);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    path.push(key);
    assertWritable((value as Record<PropertyKey, unknown>)[key], path);
    path.pop();
  }
}

/** JSON in which the order of an object's keys does not matter. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, member: unknown) =>
    isObject(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  );
}

/** A deep copy of parsed JSON, at a fraction of what `structuredClone` costs. */
export function copyJson<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson) as T;
  const copy = { ...value };
  for (const key in copy) copy[key] = copyJson(copy[key]);
  return copy;
}

/** Checked on the text, because parsing a very deep value is what would use up the memory. */
export function isDeeperThan(json: string, limit: number): boolean {
  if (json.length <= limit) return false;
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const char = json[index];
    if (char === '"') index = endOfString(json, index);
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

/** Where the string that opens at `start` closes. */
export function endOfString(json: string, start: number): number {
  const quote = json.indexOf('"', start + 1);
  if (quote < 0) return json.length;
  if (json[quote - 1] !== "\\") return quote;
  let index = start + 1;
  while (index < json.length && json[index] !== '"') index += json[index] === "\\" ? 2 : 1;
  return index;
}

/**
 * A copy without the members that are `null`, down to `depth` objects deep. Go, Java and C# write
 * `null` for an optional field that is not set.
 */
export function withoutNulls<T>(value: T, depth = 1): T {
  if (depth > 0 && Array.isArray(value)) return value.map((item) => withoutNulls(item, depth)) as T;
  if (depth === 0 || !isObject(value)) return value;
  const members = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(
    members.map(([key, member]) => [key, withoutNulls(member, depth - 1)]),
  ) as T;
}

/** A copy in which each string, at any depth, has been through `change`. Keys stay as they are. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]);
  return Object.fromEntries(entries);
}
