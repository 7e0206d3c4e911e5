// How much memory JSON takes once it is parsed. Its length says little: `{}` takes ten times its
// text, and `{"999":0}` six hundred times. The figures were measured on workerd's heap.

import { endOfString, isDeeperThan, parseExact, parseOr } from "./json.ts";

/** Checking a value copies its objects and arrays, but not its strings. */
const COPIES = 2;
const STRING = 16;
const CONTAINER = 28 * COPIES;
const MEMBER = 4 * COPIES;
const FRACTION = 12 * COPIES;

/** V8 makes a class for each new sequence of keys, and gives an object with many a hash table. */
const NEW_SHAPE = 90 * COPIES;
const MAX_SHAPED_KEYS = 128;
const TABLE_ENTRY = 28 * COPIES;
const REMEMBERED_SHAPES = 10_000;

/** Keys that are numbers become an array, gaps and all, if they start and stay low enough. */
const GAP = 6 * COPIES;
const LOW_START = 1024;
const LOW_END = 5000;

/** Deeper than any JSON that is let in. Weighing must not itself take much memory. */
const MAX_OPEN = 1000;

const WIDE = /[^\0-\xff]/;

/** An object that the text has opened and not yet closed. */
interface Open {
  /** A hash of its keys so far. */
  shape: number;
  keys: number;
  lowest: number;
  highest: number;
}

/** What a string takes: one wide character makes V8 spend two bytes on each. */
export function weighText(text: string): number {
  return text.length * (WIDE.test(text) ? 2 : 1);
}

/** Whether a text surely parses to under 32 KB: it is short, and no key of it can be a number. */
export function isLight(json: string): boolean {
  return json.length <= 512 && !/\\|\d"\s*:/.test(json);
}

/**
 * Nothing weighs more for its length than an object with the widest gap between two short keys. Its
 * values are left out here, since each may be another such object.
 */
const MOST_PER_CHARACTER = (LOW_END * GAP) / '{"0":,"4e3":}'.length;

/** For valid JSON. Most is too short to be, and so is not weighed. */
export function isHeavierThan(json: string, bytes: number): boolean {
  return json.length * MOST_PER_CHARACTER > bytes && weighJson(json) > bytes;
}

/** What a value takes, with a working copy. */
export function weigh(value: unknown): number {
  return weighJson(JSON.stringify(value) ?? "");
}

/**
 * The same, found without parsing. The text need not be valid. Strings that spell JSON count as
 * what they spell, down to `levels` of that.
 */
export function weighJson(json: string, levels = 0): number {
  const shapes = new Set<number>();
  const open: Open[] = [];
  let bytes = weighText(json);
  let stringStart = 0;
  let stringEnd = 0;
  for (let index = 0; index < json.length; index++) {
    switch (json[index]) {
      case '"':
        stringStart = index;
        stringEnd = index = endOfString(json, index);
        bytes += STRING + (levels > 0 ? weighSpelt(json.slice(stringStart + 1, index), levels) : 0);
        break;
      case ":": {
        const object = open.at(-1);
        if (object) bytes += weighKey(json, stringStart + 1, stringEnd, object, shapes) - STRING;
        stringStart = stringEnd;
        break;
      }
      case "{":
        if (open.length < MAX_OPEN) open.push({ shape: 0, keys: 0, lowest: Infinity, highest: 0 });
        bytes += CONTAINER;
        break;
      case "}": {
        const object = open.pop();
        if (object && object.lowest < LOW_START) bytes += object.highest * GAP;
        break;
      }
      case "[":
        bytes += CONTAINER;
        break;
      case ",":
        bytes += MEMBER;
        break;
      case ".":
        bytes += FRACTION;
    }
  }
  return bytes;
}

function weighSpelt(escaped: string, levels: number): number {
  if (!/^\s*[[{]./.test(escaped)) return 0;
  return weighJson(escaped.replaceAll('\\"', '"').replaceAll("\\\\", "\\"), levels - 1);
}

/** The key is read where it stands, escapes and all, since a copy of each would be much garbage. */
function weighKey(
  json: string,
  start: number,
  end: number,
  object: Open,
  shapes: Set<number>,
): number {
  const first = json.charAt(start);
  const key = (first === "\\" || (first >= "0" && first <= "9")) && json.slice(start, end);
  const number = key ? Number(parseOr(`"${key}"`, key)) : Number.NaN;
  if (Number.isInteger(number)) {
    const isFirst = object.lowest === Infinity;
    object.lowest = Math.min(object.lowest, number);
    if (number < LOW_END) object.highest = Math.max(object.highest, number);
    return TABLE_ENTRY + (isFirst ? NEW_SHAPE : 0);
  }
  if (++object.keys > MAX_SHAPED_KEYS) return TABLE_ENTRY;
  let shape = object.shape + 1;
  for (let index = start; index < end; index++) {
    shape = Math.imul(shape ^ json.charCodeAt(index), 0x01000193);
  }
  object.shape = shape;
  if (shapes.has(shape)) return 0;
  if (shapes.size < REMEMBERED_SHAPES) shapes.add(shape);
  return NEW_SHAPE;
}

/** The limits on a body cannot see into its strings, so these hold for JSON that arrives as one. */
export const MAX_EMBEDDED_DEPTH = 64;
export const MAX_EMBEDDED_BYTES = 24 * 1024 * 1024;

/** The value that a string in a request spells, or the string if it cannot be parsed safely and exactly. */
export function parseEmbedded(text: string, maxDepth = MAX_EMBEDDED_DEPTH): unknown {
  const isTooMuch = isDeeperThan(text, maxDepth) || weighJson(text) > MAX_EMBEDDED_BYTES;
  return isTooMuch ? text : parseOr(text, text, parseExact);
}

/** What a text takes once `parseEmbedded` has been over it: for MCP's arguments, then their fields. */
export function weighDecoded(json: string): number {
  return weighJson(json, /"\s*[[{]/.test(json) ? 2 : 0);
}
