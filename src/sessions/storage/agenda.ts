import type { Store } from "./store.ts";

// Jobs are numbered from 1. The entries below that are the log's own chores: these three, and one for
// each schedule.

/** When `retention` next has something to erase. */
export const RETENTION_ENTRY = 0;
/** A queued run's turn has come, and it has not begun. */
export const QUEUE_ENTRY = -1;
/** The next step in erasing the owner of an `ownerLog`. */
export const ERASURE_ENTRY = -2;

/** A log whose jobs finish this close together is under steady traffic. */
const STEADY_MS = 5000;

type Entry = [job: number, due: number];

/**
 * The jobs that are not finished, when each is next due, and the object's one alarm, which follows
 * the earliest. A job is `busy` while it is worked on, so one that is busy and not in memory was cut
 * off by a crash. `set` and `remove` belong inside a commit.
 */
export class Agenda {
  readonly #store: Store;
  readonly #storage: DurableObjectStorage;
  /** What this instance last set: Infinity for no alarm, undefined before it has set any. */
  #alarmAt: number | undefined;
  #finishedAt = -Infinity;
  /** Entries of finished jobs, kept for reuse. After a crash they only cause a needless recovery. */
  readonly #spare = new Set<number>();
  #knownBusy: Set<number> | undefined;

  constructor(store: Store, storage: DurableObjectStorage) {
    this.#store = store;
    this.#storage = storage;
  }

  /** A job that only a person can move on is due at Infinity. */
  set(job: number, due: number, { busy = false } = {}): void {
    this.#busy.add(job);
    const values = [job, due === Infinity ? null : due, Number(busy)];
    const [spare] = this.#spare.has(job) ? [job] : this.#spare;
    if (spare !== undefined) {
      this.#spare.delete(spare);
      const reuse =
        "UPDATE OR REPLACE agenda SET job = ?, due = ?, busy = ? WHERE job = ? RETURNING 1";
      if (this.#store.query(reuse, ...values, spare).length > 0) return;
    }
    this.#store.query("INSERT OR REPLACE INTO agenda VALUES (?, ?, ?)", ...values);
  }

  /** The entry is not `busy`, and the alarm will ring for it at `due`. */
  wakeAt(job: number, due: number): void {
    this.set(job, due);
    this.ringBy(due);
  }

  remove(job: number): void {
    this.#busy.add(job);
    this.#store.query("DELETE FROM agenda WHERE job = ?", job);
  }

  /**
   * Like `remove`. But each removal and each change to the alarm is a billed row, so under steady
   * traffic the next job takes over both the entry and the alarm, which at last rings once in vain.
   */
  finish(job: number): void {
    if (Date.now() - this.#finishedAt < STEADY_MS) this.#spare.add(job);
    else this.remove(job);
    this.#finishedAt = Date.now();
  }

  entry(job: number): { busy: boolean; due: number } | undefined {
    if (this.#spare.has(job)) return undefined;
    const [row] = this.#store.query<[number, number | null]>(
      "SELECT busy, due FROM agenda WHERE job = ?",
      job,
    );
    return row && { busy: row[0] === 1, due: row[1] ?? Infinity };
  }

  jobs(): number[] {
    const jobs = this.#store.query<[number]>("SELECT job FROM agenda WHERE job > 0").flat();
    return jobs.filter((job) => !this.#spare.has(job));
  }

  /** The entries that are due, for the alarm that has just rung. */
  onAlarm(limit: number): number[] {
    this.#alarmAt = Infinity;
    for (const job of this.#spare) this.remove(job);
    this.#spare.clear();
    this.#forgetIdle();
    return this.#earliest(limit).flatMap(([job, due]) => (due <= Date.now() ? job : []));
  }

  /** Makes sure that the alarm rings no later than `time`. */
  ringBy(time: number): void {
    if (this.#alarmAt === undefined) this.#ringForEarliest();
    else if (time < this.#alarmAt) this.#setAlarm(time);
  }

  /** Sets the alarm for the earliest entry, or clears it. It belongs outside a commit. */
  syncAlarm(): void {
    if (this.#spare.size > 0 && (this.#alarmAt ?? Infinity) < Infinity) return;
    this.#forgetIdle();
    this.#ringForEarliest();
  }

  #ringForEarliest(): void {
    this.#setAlarm(this.#earliest(1)[0]?.[1] ?? Infinity);
  }

  #earliest(limit: number): Entry[] {
    const parked =
      "SELECT job, due FROM agenda WHERE NOT busy AND due NOT NULL ORDER BY due LIMIT ?";
    const busy = "SELECT job, due FROM agenda WHERE job = ? AND busy";
    return [
      ...this.#store.query<Entry>(parked, limit),
      ...this.#busy.values().flatMap((job) => this.#store.query<Entry>(busy, job)),
    ]
      .sort(([, a], [, b]) => a - b)
      .slice(0, limit);
  }

  /**
   * Busy entries are in no index, which saves a row for each job, so they are remembered here. This
   * also has those that have changed lately, since a commit may fail.
   */
  get #busy(): Set<number> {
    this.#knownBusy ??= new Set(
      this.#store.query<[number]>("SELECT job FROM agenda WHERE busy").flat(),
    );
    return this.#knownBusy;
  }

  #forgetIdle(): void {
    for (const job of this.#busy) if (!this.entry(job)?.busy) this.#busy.delete(job);
  }

  #setAlarm(time: number): void {
    if (time === this.#alarmAt) return;
    this.#alarmAt = time;
    // Not awaited, so that it commits with the writes around it. A failure resets the object.
    if (time === Infinity) this.#storage.deleteAlarm();
    else this.#storage.setAlarm(Math.max(time, Date.now() + 1));
  }
}
