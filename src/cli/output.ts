import type { Failure } from "../api/types.ts";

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

/** Writes why a command has no result: to stdout with `--json`, otherwise to stderr. */
export function printError(options: { json?: boolean }, error: Failure): void {
  if (options.json) print(options, { error }, error.message);
  else note(error.message);
}

/** Writes progress or advice to stderr, which keeps stdout for the result. */
export function note(text: string): void {
  console.error(printable(text));
}

/** Aligned columns. Each cell is put on one line, so that no text can pose as another row. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map((cell) => cell.replace(/\s+/g, " ")));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const padded = (cell: string, column: number, row: string[]) =>
    column === row.length - 1 ? cell : cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(padded).join("  ")).join("\n");
}

/** Text that a spreadsheet would run as a formula, or change by reading it as a number or a date. */
const NOT_READ_AS_TEXT = /^\s*[=+\-@＝＋－＠]|^[\t\n]|^[\s($.]*\d[\d\s.,:/%)e+-]*$/i;

/** A whole number that it shows as it is, and a day, which it is meant to read as one. */
const SURVIVES = /^(0|[1-9]\d{0,10}|\d{4}-\d\d-\d\d)$/;

/** One record of CSV. Text is quoted, and gets a `'` in front if it would not stay text otherwise. */
export function csvLine(cells: (string | number | undefined)[]): string {
  const field = (cell: string | number | undefined): string => {
    if (typeof cell !== "string") return String(cell ?? "");
    const text = printable(cell).replaceAll('"', '""');
    return `"${NOT_READ_AS_TEXT.test(text) && !SURVIVES.test(text) ? "'" : ""}${text}"`;
  };
  return cells.map(field).join(",");
}

/** Says on stderr what is being waited for, if `work` takes longer than a second. */
export function withProgress<Result>(doing: string, work: Promise<Result>): Promise<Result> {
  const timer = setTimeout(() => note(`${doing}…`), 1000);
  return work.finally(() => clearTimeout(timer));
}
