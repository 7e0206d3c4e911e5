const UNPRINTABLE = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/**
 * Spells out the characters with which text from a tool or a model could drive the terminal or
 * reorder what it shows. JSON stays valid and keeps its value.
 */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Writes a command's result to stdout: `data` with `--json`, otherwise `text`. */
export function print(options: { json?: boolean }, data: unknown, text: string): void {
  console.log(printable(options.json ? JSON.stringify(data, null, 2) : text));
}

/** Writes progress or advice to stderr, which keeps stdout for the result. */
export function note(text: string): void {
  console.error(printable(text));
}
