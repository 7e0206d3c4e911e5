const FILLER = new Set(
  `a about again all an and any are as at be by can could d do does for from how i in is it its like me my
  need of on one or part please s some that the their them this to up us want was we what when which with
  would you your`.split(/\s+/),
);

const SYNONYMS = new Map([
  ["create", "add"],
  ["remove", "delete"],
]);

/** The words that carry meaning, in lower case and singular. `orderIds` is `order` and `id`. */
export function wordsOf(text: string): string[] {
  const words = text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .toLowerCase()
    .match(/\p{L}+/gu);
  return (words ?? [])
    .filter((word) => !FILLER.has(word))
    .map((word) => SYNONYMS.get(word) ?? word.replace(/s$/, ""));
}

/** Tokens that look like identifiers, such as `A-1001` or `inv_42`: letters mixed with digits. */
export function identifiersIn(text: string): string[] {
  const tokens = text.match(/\w+(?:-\w+)*/g) ?? [];
  return [...new Set(tokens.filter((token) => /\d/.test(token) && /[a-z]/i.test(token)))];
}
