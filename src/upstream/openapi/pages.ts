// The next page of a list. A model cannot follow a link, so it is also given an input for that page.

import type { JsonObject } from "../../api/types.ts";
import { parseOr, quoteInexact } from "../../util/json.ts";
import type { Operation } from "./lock.ts";

/** The parameters that say where a page starts, and not how long it is. */
const POSITION = /^\W?(page|offset|skip|start|since|after|before)$|cursor|token|marker/i;

/** The request that gave a page. */
interface Asked {
  /** Without its secrets, as the link is. */
  url: URL | null;
  input: JsonObject;
  fixed: object;
}

/** The target of `rel="next"` in a `Link` header. */
export function nextLinkIn(headers: Headers): string | undefined {
  const links = headers.get("link")?.matchAll(/<([^>]*)>([^<]*)/g) ?? [];
  const isNext = /;\s*rel\s*=\s*("([^"]*\s)?next(\s[^"]*)?"|next\s*([,;]|$))/i;
  return [...links].find(([, , parameters = ""]) => isNext.test(parameters))?.[1];
}

/** There is none if the link moves on by something that no input sets: it would give the same page. */
export function inputForPage(
  link: string,
  { parameters, inputSchema }: Operation,
  { url, input, fixed }: Asked,
): JsonObject | undefined {
  const next = URL.parse(link);
  if (!next) return undefined;
  const changes = Object.entries(parameters).flatMap(([field, { in: place, name = field }]) => {
    const [text, ...more] = place === "query" ? next.searchParams.getAll(name) : [];
    const isScalar = more.length === 0 && typeof (input[field] ?? "") !== "object";
    if (text === undefined || !isScalar || Object.hasOwn(fixed, field)) return [];
    const types = [Object(inputSchema.properties)[field]?.type ?? "string"].flat();
    if (types.includes("array") || text === String(input[field])) return [];
    const value = types.includes("string") ? text : parseOr(quoteInexact(text), text);
    return { field, name, value };
  });
  const isCovered = ([name, text]: [string, string]): boolean =>
    url?.searchParams.has(name, text) || changes.some((change) => change.name === name);
  const isWhole = next.pathname === url?.pathname && [...next.searchParams].every(isCovered);
  if (!changes.some(({ name }) => isWhole || POSITION.test(name))) return undefined;
  const changed = changes.map(({ field, value }) => [field, value]);
  return { ...input, ...Object.fromEntries(changed) };
}
