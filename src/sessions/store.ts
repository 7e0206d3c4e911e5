// The append-only log in SQLite. A row's ID is its job's number, then its place in that job, so a
// job, or a stretch of the conversation, is one range of the table and needs no index.
import { LOG_FORMAT, migrate, storedVersion } from "./format.ts";

const ROWS_PER_JOB = 2 ** 24;
const JOBS_PER_SHELF = 2 ** 27;

/** A row holds 2 MB, and a character takes up to three bytes. */
const CHUNK_CHARS = 600_000;

/** Each kind of job is numbered in a range of its own, so reading runs never passes over calls. */
export const SHELF = { runs: 0, calls: JOBS_PER_SHELF, notes: 2 * JOBS_PER_SHELF } as const;

type Row = [id: number, more: number, json: string];

export interface Store {
  /** Runs a statement. A log that holds nothing has no tables, and gives no rows. */
  query<Result extends SqlStorageValue[]>(
    statement: string,
    ...values: SqlStorageValue[]
  ): Result[];
  /** Every write goes through here: all of `work` is stored, or none of it. */
  commit<T>(work: () => T): T;
  /** Writes a value at `row`, in as many rows as it needs. Returns the row after them. */
  write(row: number, type: string, value: unknown): number;
  readValue<T>(row: number): T;
  /** The events of each job in a range, without values that were stored aside. */
  readJobs<Events>(
    first: number,
    last: number,
    options?: { text: boolean },
  ): Generator<[number, Events]>;
  firstRow(job: number): number;
  /** Where the job's next row goes, and how much of it a read brings into memory. */
  extent(job: number): { nextRow: number; chars: number };
  /** The newest job on a shelf, below `before`. */
  lastJob(shelf: number, before?: number): number | undefined;
  nextJob(shelf: number): number;
  lookup(key: string): number | undefined;
  bind(key: string, job: number): void;
  /** The jobs of the keys that begin so, oldest first. */
  lookupAll(prefix: string): [key: string, job: number][];
  unbind(key: string): void;
  deleteJob(job: number, key: string): void;
  erase(): Promise<void>;
}

/** Throws if the object was written by a newer release. Writes nothing until the first commit. */
export function openStore(storage: DurableObjectStorage): Store {
  const { sql } = storage;
  const version = storedVersion(sql);
  let exists = version > 0;
  if (exists) migrate(storage, LOG_FORMAT, version);

  function scan<Result extends SqlStorageValue[]>(
    statement: string,
    ...values: SqlStorageValue[]
  ): Iterable<Result> {
    return exists ? sql.exec(statement, ...values).raw<Result>() : [];
  }

  const store: Store = {
    query: (statement, ...values) => Array.from(scan(statement, ...values)),
    commit(work) {
      if (!exists) migrate(storage, LOG_FORMAT, 0);
      exists = true;
      return storage.transactionSync(work);
    },
    write(row, type, value) {
      const chunks = split(JSON.stringify(value));
      chunks.forEach((chunk, index) => {
        const more = index < chunks.length - 1 ? 1 : 0;
        sql.exec("INSERT INTO events VALUES (?, ?, ?, ?)", row + index, type, more, chunk);
      });
      return row + chunks.length;
    },
    readValue(row) {
      const [end] = store.query<[number]>(
        "SELECT id FROM events WHERE id >= ? AND NOT more LIMIT 1",
        row,
      )[0] ?? [row];
      const chunks = store.query<[string]>(
        "SELECT json FROM events WHERE id BETWEEN ? AND ?",
        row,
        end,
      );
      return JSON.parse(chunks.join(""));
    },
    *readJobs<Events>(first: number, last: number, { text } = { text: true }) {
      const rows = scan<Row>(
        "SELECT id, more, json FROM events WHERE id >= ? AND id < ? AND type NOT IN ('value', ?) ORDER BY id",
        first * ROWS_PER_JOB,
        (last + 1) * ROWS_PER_JOB,
        text ? "" : "text",
      );
      let job = first;
      let events: unknown[] = [];
      let partial = "";
      for (const [id, more, json] of rows) {
        if (id >= (job + 1) * ROWS_PER_JOB) {
          if (events.length > 0) yield [job, events as Events];
          job = Math.floor(id / ROWS_PER_JOB);
          events = [];
        }
        if (!more) events.push(JSON.parse(partial + json));
        partial = more ? partial + json : "";
      }
      if (events.length > 0) yield [job, events as Events];
    },
    firstRow: (job) => job * ROWS_PER_JOB,
    extent(job) {
      const [[last, chars]] = store.query(
        "SELECT max(id), total(length(json)) FILTER (WHERE type != 'value') FROM events WHERE id >= ? AND id < ?",
        job * ROWS_PER_JOB,
        (job + 1) * ROWS_PER_JOB,
      ) as [[number, number]];
      return { nextRow: last + 1, chars };
    },
    lastJob(shelf, before = Infinity) {
      const [row] = store.query<[number]>(
        "SELECT id FROM events WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1",
        shelf * ROWS_PER_JOB,
        Math.min(before, shelf + JOBS_PER_SHELF) * ROWS_PER_JOB,
      );
      return row && Math.floor(row[0] / ROWS_PER_JOB);
    },
    nextJob: (shelf) => (store.lastJob(shelf) ?? shelf) + 1,
    lookup: (key) => store.query<[number]>("SELECT value FROM keys WHERE key = ?", key)[0]?.[0],
    bind(key, job) {
      sql.exec("INSERT OR REPLACE INTO keys VALUES (?, ?)", key, job);
    },
    lookupAll: (prefix) =>
      store.query(
        "SELECT key, value FROM keys WHERE key >= ? AND key < ? ORDER BY value",
        prefix,
        `${prefix}~`,
      ),
    unbind(key) {
      sql.exec("DELETE FROM keys WHERE key = ?", key);
    },
    deleteJob(job, key) {
      sql.exec(
        "DELETE FROM events WHERE id >= ? AND id < ?",
        job * ROWS_PER_JOB,
        (job + 1) * ROWS_PER_JOB,
      );
      store.unbind(key);
    },
    async erase() {
      await storage.deleteAll();
      exists = false;
    },
  };
  return store;
}

/** Never between the halves of a surrogate pair, which SQLite's UTF-8 could not hold. */
function split(json: string): string[] {
  const chunks: string[] = [];
  for (let start = 0; start < json.length; ) {
    let end = start + CHUNK_CHARS;
    if ((json.codePointAt(end - 1) ?? 0) > 0xffff) end--;
    chunks.push(json.slice(start, end));
    start = end;
  }
  return chunks;
}
