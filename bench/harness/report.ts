// Results go to stdout as Markdown, ready for docs/performance.md.

type Cell = string | number | undefined;

export function printTable(title: string, head: string[], rows: Cell[][]): void {
  const line = (cells: Cell[]): string => `| ${cells.map(format).join(" | ")} |`;
  console.log(
    [`### ${title}\n`, ...[head, head.map(() => "---"), ...rows].map(line), ""].join("\n"),
  );
}

/** Three significant digits, or a whole number. */
export function format(cell: Cell): string {
  if (typeof cell !== "number") return cell ?? "";
  return cell.toLocaleString("en", cell < 100 ? { maximumSignificantDigits: 3 } : WHOLE);
}

const WHOLE = { maximumFractionDigits: 0 };

export const RATIO_HEAD = ["CPU", "ratio"];

/** A row for how many times cheaper than a peer Toolpost is. */
export function cheaper(what: string, ratio: number): Cell[] {
  return [what, `${ratio.toFixed(2)}× cheaper`];
}

/** A row for how many times a baseline's cost Toolpost's is. */
export function dearer(what: string, ratio: number): Cell[] {
  return [what, `${ratio.toFixed(2)}× the cost`];
}
