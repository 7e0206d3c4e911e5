import type { Failure } from "../api/types.ts";
import { printable } from "../util/printing.ts";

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

/** Says on stderr what is being waited for, if `work` takes longer than a second. */
export function withProgress<Result>(doing: string, work: Promise<Result>): Promise<Result> {
  const timer = setTimeout(() => note(`${doing}…`), 1000);
  return work.finally(() => clearTimeout(timer));
}
