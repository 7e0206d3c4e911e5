// A log's tables. `events` is append-only: a row's ID is its job's number, then its place in that
// job, so a job is one range of the table and needs no index. A row holds one event, or a list of those
// that were stored together, since rows are what is billed. `keys` maps names to numbers, mostly of jobs.

import { type Migrations, migrate, storedVersion } from "../../objects/format.ts";

export const LOG_FORMAT: Migrations = [
  // Format 1 also had an index, which the next step replaces.
  (sql) =>
    sql.exec(`
      CREATE TABLE events (id INTEGER PRIMARY KEY, type TEXT NOT NULL, more INTEGER NOT NULL, json TEXT NOT NULL);
      CREATE TABLE agenda (job INTEGER PRIMARY KEY, due INTEGER, busy INTEGER NOT NULL);
    `),
  // Claims replace the `same:` keys. An open call gets its claims when its log is next revisited.
  (sql) =>
    sql.exec(`
      DELETE FROM keys WHERE key >= 'same:' AND key < 'same;';
      DROP INDEX IF EXISTS agenda_by_due;
      CREATE INDEX parked_by_due ON agenda (due) WHERE NOT busy;
    `),
];

const ROWS_PER_JOB = 2 ** 24;
const JOBS_PER_RANGE = 2 ** 27;

/** A row holds 2 MB, and a character takes up to three bytes. */
const CHUNK_CHARS = 600_000;

/**
 * Where the numbers of each kind of job begin, so that reading runs never passes over direct calls.
 * `notes` are not jobs, but are numbered alike: tool contracts, schedules, and records of resets.
 * The rows of the `journal` come after all others.
 */
export const JOB_RANGES = {
  runs: 0,
  calls: JOBS_PER_RANGE,
  notes: 2 * JOBS_PER_RANGE,
  journal: 3 * JOBS_PER_RANGE,
} as const;

export function firstRowOf(job: number): number {
  return job * ROWS_PER_JOB;
}

export class Store {
  readonly #storage: DurableObjectStorage;
  /** It held an older format when it was opened. */
  readonly wasMigrated: boolean;
  #hasTables: boolean;

  /** Throws if the object was written by a newer release. Writes nothing to an empty object. */
  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
    const version = storedVersion(storage.sql);
    this.#hasTables = version > 0;
    this.wasMigrated = this.#hasTables && version < LOG_FORMAT.length;
    if (this.#hasTables) migrate(storage, LOG_FORMAT, version);
  }

  /** For what is no part of a job, such as an owner's credentials. Write to it inside a commit. */
  get values(): SyncKvStorage {
    return this.#storage.kv;
  }

  /** Runs a statement. A log that holds nothing has no tables, and gives no rows. */
  query<Row extends SqlStorageValue[]>(statement: string, ...values: SqlStorageValue[]): Row[] {
    return Array.from(this.#scan<Row>(statement, ...values));
  }

  #scan<Row extends SqlStorageValue[]>(
    statement: string,
    ...values: SqlStorageValue[]
  ): Iterable<Row> {
    return this.#hasTables ? this.#storage.sql.exec(statement, ...values).raw<Row>() : [];
  }

  /** Every write happens inside a commit: all of `work` is stored, or none of it. */
  commit<T>(work: () => T): T {
    if (!this.#hasTables) migrate(this.#storage, LOG_FORMAT, 0);
    this.#hasTables = true;
    return this.#storage.transactionSync(work);
  }

  /**
   * Writes JSON at `row`, in as many rows as it needs, and returns the row after them. `type` is that
   * of its last event, or `value` for what is read only on demand.
   */
  write(row: number, type: string, value: unknown): number {
    return this.writeJson(row, type, JSON.stringify(value));
  }

  writeJson(row: number, type: string, json: string): number {
    const chunks = split(json);
    chunks.forEach((chunk, index) => {
      const more = index < chunks.length - 1 ? 1 : 0;
      this.query("INSERT INTO events VALUES (?, ?, ?, ?)", row + index, type, more, chunk);
    });
    return row + chunks.length;
  }

  /** Puts a value in the place of the one at `row`. It must need no more rows than that. */
  replace(row: number, type: string, value: unknown): void {
    const end = "SELECT id FROM events WHERE id >= ?1 AND NOT more LIMIT 1";
    this.query(`DELETE FROM events WHERE id >= ?1 AND id <= (${end})`, row);
    this.write(row, type, value);
  }

  readValue<T>(row: number): T {
    const [first] = this.readValues<T>(row);
    return first?.[1] as T;
  }

  /** Each value from `row` on, with the last of its rows. */
  *readValues<T>(row: number): Generator<[last: number, value: T]> {
    let json = "";
    const statement = "SELECT id, more, json FROM events WHERE id >= ? ORDER BY id";
    for (const [id, more, chunk] of this.#scan<[number, number, string]>(statement, row)) {
      json += chunk;
      if (more) continue;
      yield [id, JSON.parse(json)];
      json = "";
    }
  }

  /** The events of each job from `first` to `last`. */
  *readJobs<Events>(first: number, last: number): Generator<[number, Events]> {
    const rows = this.#scan<[id: number, more: number, json: string]>(
      "SELECT id, more, json FROM events WHERE id >= ? AND id < ? AND type != 'value' ORDER BY id",
      firstRowOf(first),
      firstRowOf(last + 1),
    );
    let job = first;
    let events: unknown[] = [];
    let partial = "";
    for (const [id, more, json] of rows) {
      if (id >= firstRowOf(job + 1)) {
        if (events.length > 0) yield [job, events as Events];
        job = Math.floor(id / ROWS_PER_JOB);
        events = [];
      }
      if (!more) events.push(...[JSON.parse(partial + json)].flat());
      partial = more ? partial + json : "";
    }
    if (events.length > 0) yield [job, events as Events];
  }

  readJob<Events>(job: number): Events | undefined {
    return [...this.readJobs<Events>(job, job)][0]?.[1];
  }

  nextRowOf(job: number): number {
    const statement = "SELECT max(id) FROM events WHERE id >= ? AND id < ?";
    const [[last]] = this.query(statement, firstRowOf(job), firstRowOf(job + 1)) as [[number]];
    return last + 1;
  }

  lastRow(): number {
    return this.query<[number]>("SELECT max(id) FROM events")[0]?.[0] ?? 0;
  }

  /** The newest job in one of `JOB_RANGES`, below `before`. */
  lastJob(range: number, before = Infinity): number | undefined {
    const [row] = this.query<[number]>(
      "SELECT id FROM events WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1",
      firstRowOf(range),
      firstRowOf(Math.min(before, range + JOBS_PER_RANGE)),
    );
    return row && Math.floor(row[0] / ROWS_PER_JOB);
  }

  /** The next job that has not been erased. */
  jobAfter(job: number): number | undefined {
    const [row] = this.query<[number]>(
      "SELECT id FROM events WHERE id >= ? AND id < ? ORDER BY id LIMIT 1",
      firstRowOf(job + 1),
      firstRowOf(JOB_RANGES.notes),
    );
    return row && Math.floor(row[0] / ROWS_PER_JOB);
  }

  nextJob(range: number): number {
    return (this.lastJob(range) ?? range) + 1;
  }

  deleteJob(job: number): void {
    this.query("DELETE FROM events WHERE id >= ? AND id < ?", firstRowOf(job), firstRowOf(job + 1));
  }

  getKey(key: string): number | undefined {
    return this.query<[number]>("SELECT value FROM keys WHERE key = ?", key)[0]?.[0];
  }

  /** Lowest value first. */
  keysStartingWith(prefix: string): [key: string, value: number][] {
    const statement = "SELECT key, value FROM keys WHERE key >= ? AND key < ? ORDER BY value";
    return this.query(statement, prefix, `${prefix}~`);
  }

  setKey(key: string, value: number): void {
    this.query("INSERT OR REPLACE INTO keys VALUES (?, ?)", key, value);
  }

  deleteKey(key: string): void {
    this.query("DELETE FROM keys WHERE key = ?", key);
  }

  async erase(): Promise<void> {
    await this.#storage.deleteAll();
    this.#hasTables = false;
  }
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
