import { readFile } from "node:fs/promises";

/** A file's text, byte order mark included, or `undefined` if there is no such file. */
export async function readText(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** The line ending that `text` uses, for lines that are added to it. */
export function lineEndingOf(text: string): string {
  return /\r\n|\r|\n/.exec(text)?.[0] ?? "\n";
}

/** What to append to `text` so that `lines` follow it, each on a line of its own. */
export function linesAfter(text: string, lines: string[]): string {
  const eol = lineEndingOf(text);
  return (/[^\r\n\uFEFF]$/.test(text) ? eol : "") + lines.map((line) => line + eol).join("");
}
