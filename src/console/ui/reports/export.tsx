import type { VNode } from "preact";
import { csvLine } from "../../../util/printing.ts";
import { Button } from "../parts/controls.tsx";
import { Problem } from "../parts/states.tsx";
import { useAction } from "../store/actions.ts";

type Cell = string | number | undefined;

interface Props<Row> {
  name: string;
  /** Every row, and not only those on the screen. */
  rows(): AsyncIterable<Row> | Iterable<Row>;
  columns: Record<string, (row: Row) => Cell>;
}

export function ExportCsv<Row>({ name, rows, columns }: Props<Row>): VNode {
  const { busy, error, run } = useAction();
  async function save(): Promise<void> {
    const lines = [csvLine(Object.keys(columns))];
    for await (const row of rows())
      lines.push(csvLine(Object.values(columns).map((cell) => cell(row))));
    // Excel reads UTF-8 only after a byte order mark.
    const href = URL.createObjectURL(
      new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" }),
    );
    Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
    URL.revokeObjectURL(href);
  }
  return (
    <>
      <Problem error={error} />
      <Button icon="download" busy={busy} onClick={() => run(save)}>
        Export CSV
      </Button>
    </>
  );
}
