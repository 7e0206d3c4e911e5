// OpenAPI's styles: how a list or an object is written in a path, a query, a header or a form.

import { isObject } from "../../util/json.ts";
import { type Encoding, JSON_TYPE } from "./lock.ts";

export type Pair = [name: string, value: string];
export type Encode = (text: string) => string;

/** The last is not OpenAPI 3's. It stands for version 2's `tsv`. */
const DELIMITERS: Record<string, string> = {
  spaceDelimited: " ",
  pipeDelimited: "|",
  tabDelimited: "\t",
};

/** What `allowReserved` leaves alone. `&`, `=`, `+` and `#` would change the query's meaning. */
const RESERVED = /%(3A|2F|3F|40|24|2C|3B|5B|5D)/g;

export function percentEncoded(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}

/** A value as the names and values of a query, a cookie or a form, each passed through `encode`. */
export function pairsOf(name: string, given: unknown, how: Encoding, encode: Encode): Pair[] {
  if (given === undefined) return [];
  const value = contentOf(given, how);
  const { style = "form", explode = style === "form", allowReserved } = how;
  const pair = (key: string, members: unknown[]): Pair => {
    const delimiter = style in DELIMITERS ? encode(DELIMITERS[style] ?? "") : ",";
    const text = members.map((member) => encode(textOf(member))).join(delimiter);
    return [encode(key), allowReserved ? text.replace(RESERVED, decodeURIComponent) : text];
  };
  if (style === "deepObject") return nested(name, value).map(([key, leaf]) => pair(key, [leaf]));
  if (explode && isObject(value)) {
    return Object.entries(value).flatMap(([key, field]) =>
      pairsOf(key, [field].flat(), { allowReserved }, encode),
    );
  }
  const members = membersOf(value);
  if (explode) return members.map((member) => pair(name, [member]));
  return members.length > 0 ? [pair(name, members)] : [];
}

/** A value as one text, for a path or a header. */
export function joined(name: string, given: unknown, how: Encoding, encode: Encode): string {
  const value = contentOf(given, how);
  const { style = "simple", explode = false } = how;
  if (style === "matrix") {
    const pairs = pairsOf(name, value, { explode }, encode);
    return pairs.map(([key, text]) => (text ? `;${key}=${text}` : `;${key}`)).join("");
  }
  const parts =
    explode && isObject(value)
      ? pairsOf(name, value, {}, encode).map((pair) => pair.join("="))
      : membersOf(value).map((member) => encode(textOf(member)));
  if (style === "label") return `.${parts.join(explode ? "." : ",")}`;
  return parts.join(style in DELIMITERS ? encode(DELIMITERS[style] ?? "") : ",");
}

/** A parameter that has a media type in place of a style is one text. */
function contentOf(value: unknown, { contentType }: Encoding): unknown {
  if (contentType === undefined) return value;
  return JSON_TYPE.test(contentType) ? JSON.stringify(value) : textOf(value);
}

function membersOf(value: unknown): unknown[] {
  return isObject(value) ? Object.entries(value).flat() : [value].flat();
}

/** OpenAPI defines one level of `a[b]`. Deeper ones and lists are written as Stripe and Rails read them. */
function nested(name: string, value: unknown): [string, unknown][] {
  if (typeof value !== "object" || value === null) return [[name, value]];
  return Object.entries(value).flatMap(([key, member]) => {
    if (/[[\]]/.test(key)) throw new Error(`a key of ${name} has a square bracket`);
    return nested(`${name}[${key}]`, member);
  });
}

export function textOf(value: unknown): string {
  if (value === null) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
