import type { Store } from "./store.ts";

// Jobs are numbered from 1. The entries below that are the log's own chores: these three, and one for
// each schedule.

/** When `retention` next has something to erase. */
export const RETENTION_ENTRY = 0;
/** A queued run's turn has come, and it has not begun. */
export const QUEUE_ENTRY = -1;
/** The next step in erasing the owner of an `ownerLog`. */
export const ERASURE_ENTRY = -2;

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

  constructor(store: Store, storage: DurableObjectStorage) {
    this.#store = store;
    this.#storage = storage;
  }

  /** A job that only a person can move on is due at Infinity. */
  set(job: number, due: number, { busy = false } = {}): void {
    const statement = "INSERT OR REPLACE INTO agenda VALUES (?, ?, ?)";
    this.#store.query(statement, job, due === Infinity ? null : due, Number(busy));
  }

  /** The entry is not `busy`, and the alarm will ring for it at `due`. */
  wakeAt(job: number, due: number): void {
    this.set(job, due);
    this.ringBy(due);
  }

  remove(job: number): void {
    this.#store.query("DELETE FROM agenda WHERE job = ?", job);
  }

  entry(job: number): { busy: boolean; due: number } | undefined {
    const [row] = this.#store.query<[number, number | null]>(
      "SELECT busy, due FROM agenda WHERE job = ?",
      job,
    );
    return row && { busy: row[0] === 1, due: row[1] ?? Infinity };
  }

  jobs(): number[] {
    return this.#store.query<[number]>("SELECT job FROM agenda WHERE job > 0").flat();
  }

  /** The entries that are due, for the alarm that has just rung. */
  onAlarm(limit: number): number[] {
    this.#alarmAt = Infinity;
    const statement = "SELECT job FROM agenda WHERE due <= ? ORDER BY due LIMIT ?";
    return this.#store.query<[number]>(statement, Date.now(), limit).flat();
  }

  /** Makes sure that the alarm rings no later than `time`. */
  ringBy(time: number): void {
    if (this.#alarmAt === undefined) this.syncAlarm();
    else if (time < this.#alarmAt) this.#setAlarm(time);
  }

  /** Sets the alarm for the earliest entry, or clears it. */
  syncAlarm(): void {
    const [row] = this.#store.query<[number | null]>("SELECT min(due) FROM agenda");
    this.#setAlarm(row?.[0] ?? Infinity);
  }

  #setAlarm(time: number): void {
    if (time === this.#alarmAt) return;
    this.#alarmAt = time;
    // Not awaited, so that it commits with the writes around it. A failure resets the object.
    if (time === Infinity) this.#storage.deleteAlarm();
    else this.#storage.setAlarm(Math.max(time, Date.now() + 1));
  }
}
