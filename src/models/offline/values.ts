// Finds one field's value in a sentence. Each rule answers only when there is one candidate.

import type { JsonSchema } from "../../api/types.ts";
import { isExact } from "../../util/json.ts";
import { identifiersIn, wordsOf } from "./words.ts";

/** A number that stands alone: not part of an identifier, a date, a time or a price. */
const NUMBER = String.raw`(?<![\w.,:/$€£-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w%-]|[.,:/]\d)`;
const MOMENT = /\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]*\d(?:Z|[+-]\d\d:\d\d)?)?/g;
const FORMATS = new Map([
  ["email", /[\w.+-]+@[\w-]+(?:\.[\w-]+)+/g],
  ["url", /https?:\/\/\S*[^\s.,?!]/g],
  ["uri", /https?:\/\/\S*[^\s.,?!]/g],
  ["date", /\d{4}-\d\d-\d\d/g],
  ["date-time", MOMENT],
]);

export function isNumeric({ type }: JsonSchema): boolean {
  return [type].flat().some((name) => name === "number" || name === "integer");
}

export function isIdentifier(name: string): boolean {
  return /^(id|sku|code|key|ref|reference)$/.test(wordsOf(name).at(-1) ?? "");
}

export function numbersIn(text: string, pattern = NUMBER): number[] {
  const matches = text.match(new RegExp(pattern, "gi")) ?? [];
  return matches
    .map((match) => match.replaceAll(",", ""))
    .filter(isExact)
    .map(Number);
}

/**
 * What the text offers for a field whose values can be told by their look or by a label beside
 * them. Undefined for a field that takes free text.
 */
export function candidatesFor(
  name: string,
  field: JsonSchema,
  text: string,
): unknown[] | undefined {
  const words = wordsOf(name);
  const label = `(?:${words.join("|") || RegExp.escape(name)})s?`;
  if (Array.isArray(field.enum)) return field.enum.filter((value) => mentions(text, `${value}`));
  if (isNumeric(field)) {
    const withUnit = numbersIn(text, String.raw`${NUMBER}(?= ${label}\b)`);
    // The sign is the user's to give.
    if (/\b(subtract|minus|ago|before)\b/i.test(text)) return withUnit.flatMap((n) => [n, -n]);
    return withUnit.length > 0
      ? withUnit
      : numbersIn(text, String.raw`(?<=\b${label} (?:of |is )?)${NUMBER}`);
  }
  if (field.type === "boolean") return [];
  if (isIdentifier(name)) {
    const afterLabel = text.match(new RegExp(String.raw`(?<=\b${label} #?)[\w-]+`, "gi")) ?? [];
    return [
      ...identifiersIn(text),
      ...afterLabel.filter((word) => /^[\dA-Z_-]{2,}$|^\d$/.test(word)),
    ];
  }
  const about = `${field.description}`;
  if (/zone$|^tz$/i.test(name) || /^(\w+ ){0,2}(time)?zone\b/i.test(about)) {
    // In "from Tokyo to Paris", a field named `to` takes the second and any other the first.
    const [from = "", to = ""] = text.split(/ to (?!.* to )/);
    if (/^(to|target)/.test(name)) return zonesIn(to);
    return zonesIn(from).length > 0 ? zonesIn(from) : zonesIn(text);
  }
  if (about.includes("ISO 8601")) return text.match(MOMENT) ?? [];
  const format = FORMATS.get(`${field.format ?? words.at(-1)}`);
  return format && (text.match(format) ?? []);
}

/** The subject of a request: what it quotes, or what follows a colon, a preposition or its verb. */
export function subjectOf(text: string, toolWords: string[]): string | undefined {
  const quoted = /["“]([^"”]+)["”]|: (.+)/s.exec(text);
  if (quoted) return quoted[1] ?? quoted[2];
  const sentence = text.trim().replace(/[.?!]{1,3}$/, "");
  const tokens = sentence.split(/\s+/);
  const named = tokens.findIndex((token) => wordsOf(token).some((w) => toolWords.includes(w)));
  const rest = tokens.slice(Math.max(named, 0)).join(" ");
  const object = /\b(?:for|about|in|of|to|named|called|saying) (.+)/is.exec(rest)?.[1];
  if (object) return object;
  const start = tokens.findIndex((token) => wordsOf(token).some((w) => !toolWords.includes(w)));
  return start > 0 ? tokens.slice(start).join(" ") : undefined;
}

function zonesIn(text: string): string[] {
  const written = text.match(/\b(?:[A-Z][a-z]+(?:\/[A-Z][\w-]+)+|UTC)\b/g);
  if (written) return written;
  const cityOf = (zone: string): string =>
    zone.slice(zone.lastIndexOf("/") + 1).replaceAll("_", " ");
  const zones = Intl.supportedValuesOf("timeZone").filter((zone) => mentions(text, cityOf(zone)));
  // An unknown place is passed on as written, so that the tool refuses it and uses no default.
  if (zones.length > 0) return zones;
  const place = /(?<=\bin )\p{Lu}\p{L}+(?: \p{Lu}\p{L}+)*|(?<=\bin )\p{L}+(?: \p{L}+)*/gu;
  return text.match(place) ?? [];
}

function mentions(text: string, phrase: string): boolean {
  if (!text.toLowerCase().includes(phrase.toLowerCase())) return false;
  return new RegExp(String.raw`(?<![\w-])${RegExp.escape(phrase)}(?![\w-])`, "i").test(text);
}
