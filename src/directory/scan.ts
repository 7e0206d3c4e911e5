// A shard's share of a page. Filters have no index, since each would be a billed row for every
// write. A shard reads a bounded number of rows instead, and says where it stopped.

/** The most rows that one shard reads for one page, beyond the size of the page. */
const SCAN_ROWS = 1000;

export interface Placed {
  at: number;
  /** Breaks ties. */
  id: string;
}

/** Where a page begins. */
export type Place = [at: number, id: string];

export interface Scanning {
  from: Place;
  count: number;
}

export interface Scanned<Item> {
  found: (Placed & { item: Item })[];
  /** The first row that was not looked at, if there is one. */
  next?: Placed;
}

/** `read` gives rows from a place on. `pick` gives nothing for one that is filtered out. */
export function scan<Row extends Placed, Item>(
  { from, count }: Scanning,
  read: (from: Place, limit: number) => Iterable<Row>,
  pick: (row: Row) => Item | undefined,
): Scanned<Item> {
  const found: Scanned<Item>["found"] = [];
  let next: Placed | undefined;
  // Rows of several tenants are sorted before the first is given, so the first try asks for few.
  for (let left of [count, SCAN_ROWS]) {
    const rows = read(next ? [next.at, next.id] : from, left + 1);
    next = undefined;
    for (const row of rows) {
      const { at, id } = row;
      if (left-- === 0 || found.length === count) {
        next = { at, id };
        break;
      }
      const item = pick(row);
      if (item) found.push({ at, id, item });
    }
    if (!next || found.length === count) break;
  }
  return { found, next };
}

export function oldestFirst(a: Placed, b: Placed): number {
  return a.at - b.at || (a.id < b.id ? -1 : 1);
}
