// An exception's message often quotes the data that caused it, and that data must stay out of the log.

/** Letters and digits apart, so that a value is still found once it is escaped or joined to another. */
const WORD = /[\p{L}\p{M}]{3,}|\p{N}{3,}/gu;

const LAST_WORD = /(?<![\p{L}\p{N}])[\p{L}\p{N}]+$/u;

/** The frames at the end of a stack name only code. */
const FRAME = /^ {4}at /;

/** `JSON.parse` quotes a few characters around the fault, which need not be whole words. */
const JSON_EXCERPT = /(\.\.\.)?".{0,60}"(\.\.\.)?(?= is not valid JSON)/gs;

const MAX_MESSAGE_CHARS = 8000;

const HIDDEN = "[data]";

/** A stack whose message has `[data]` in place of each word that is also in a value of `data`. */
export function withoutQuotes(stack: string, data: unknown): string {
  const lines = stack.split("\n");
  const frames = lines.splice(lines.findLastIndex((line) => !FRAME.test(line)) + 1);
  const message = startOf(lines.join("\n")).replace(JSON_EXCERPT, HIDDEN);

  const harmless = new Set(message.toLowerCase().match(WORD));
  for (const value of valuesIn(data)) {
    for (const [word] of value.toLowerCase().matchAll(WORD)) harmless.delete(word);
  }
  const safe = message.replace(WORD, (word) => (harmless.has(word.toLowerCase()) ? word : HIDDEN));
  return [safe, ...frames].join("\n");
}

/** A word that was cut in two would not be known for one of the data's, so it goes whole. */
function startOf(message: string): string {
  if (message.length <= MAX_MESSAGE_CHARS) return message;
  return `${message.slice(0, MAX_MESSAGE_CHARS).replace(LAST_WORD, "")}…`;
}

/** Each string and number of a JSON value. Its keys are the schema's, and say what went wrong. */
function* valuesIn(data: unknown): Generator<string> {
  const pending = [data];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string" || typeof value === "number") yield String(value);
    else if (typeof value === "object" && value !== null) {
      for (const member of Object.values(value)) pending.push(member);
    }
  }
}
