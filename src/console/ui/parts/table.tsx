import type { ComponentChildren, VNode } from "preact";

interface Props<Row> {
  label: string;
  rows: Row[];
  keyOf(row: Row): string;
  /** By title. One that is `undefined` is left out. */
  columns: Record<string, ((row: Row) => ComponentChildren) | undefined>;
  /** The titles of the columns that hold figures. */
  figures?: string[];
  empty: string;
}

/** On a phone each row becomes a list of labelled values. */
export function Table<Row>({ label, rows, keyOf, figures, empty, ...props }: Props<Row>): VNode {
  if (rows.length === 0) return <p class="card card-body muted">{empty}</p>;
  const columns = Object.entries(props.columns).filter(([, cell]) => cell);
  const classOf = (title: string) => (figures?.includes(title) ? "figure" : undefined);
  return (
    <div class="card table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([title]) => (
              <th key={title} class={classOf(title)}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([title, cell]) => (
                <td key={title} data-title={title} class={classOf(title)}>
                  <div>{cell?.(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
