// Text as the terms that are indexed and looked up.

import { stem } from "porter2";

const FILLER = new Set(
  `a about after all also am an and any are as at be because been before being both but by can could d
  did do does doing each for from had has have having he her here him his how i if in into is it its
  just ll m may me might more most much must my need no not of on only or other our please re s shall
  she should so some such t than that the their them then there these they this those to too us ve very
  want was we were what when where which while who whom why will with would you your`.split(/\s+/),
);

/** APIs and people have different words for the same few actions. */
const ALIKE = [
  "create add make new",
  "get fetch show read retrieve view",
  "update edit change modify",
  "delete remove erase",
  "search find lookup",
].map((words) => words.split(" ").map(stem));

const CAMEL_HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu;

/** Scripts that put no spaces between words are matched a character at a time. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu;

/** `listOpenPRs` and "Listing open PRs" have the same terms. `GitHub` also gives `github`. */
export function termsOf(text: string): string[] {
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .replace(UNSPACED, " $& ");
  return (plain.match(/[\p{L}\p{M}]+|\p{N}+/gu) ?? [])
    .flatMap((word) => {
      const parts = word.split(CAMEL_HUMP);
      return parts.length > 1 ? [word, ...parts] : word;
    })
    .map((word) => word.toLowerCase())
    .filter((word) => !FILLER.has(word))
    .map(stem);
}

/** The terms that may stand for this one, itself among them. */
export function alikeTerms(term: string): string[] {
  return ALIKE.find((terms) => terms.includes(term)) ?? [term];
}
