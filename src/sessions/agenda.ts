import type { Store } from "./store.ts";

/** The entry, among those of jobs, that erases the whole session under `retention`. */
export const SESSION_EXPIRY = 0;

/**
 * The jobs that are not done with, and the object's one alarm. A job is `busy` while it is being
 * worked on, so one that is found busy and not in memory was cut off by a crash.
 */
export interface Agenda {
  /** Part of a commit. A job that only a person can move on is due at Infinity. */
  set(job: number, due: number, busy: boolean): void;
  remove(job: number): void;
  entry(job: number): { busy: boolean } | undefined;
  jobs(): number[];
  due(now: number, limit: number): number[];
  /** Makes sure that the alarm rings by `time`. */
  ringBy(time: number): void;
  /** Sets the alarm for the earliest entry, or clears it. */
  syncAlarm(): void;
  alarmRang(): void;
}

export function createAgenda(store: Store, storage: DurableObjectStorage): Agenda {
  /** What this instance last set: Infinity for no alarm, undefined before it has set any. */
  let alarmAt: number | undefined;

  function setAlarm(time: number): void {
    if (time === alarmAt) return;
    alarmAt = time;
    // Not awaited, so that it commits with the writes around it. A failure resets the object.
    if (time === Infinity) storage.deleteAlarm();
    else storage.setAlarm(Math.max(time, Date.now() + 1));
  }

  const agenda: Agenda = {
    set(job, due, busy) {
      const statement = "INSERT OR REPLACE INTO agenda VALUES (?, ?, ?)";
      store.query(statement, job, due === Infinity ? null : due, Number(busy));
    },
    remove(job) {
      store.query("DELETE FROM agenda WHERE job = ?", job);
    },
    entry(job) {
      const [row] = store.query<[number]>("SELECT busy FROM agenda WHERE job = ?", job);
      return row && { busy: row[0] === 1 };
    },
    jobs: () => store.query<[number]>("SELECT job FROM agenda WHERE job > 0").flat(),
    due: (now, limit) =>
      store
        .query<[number]>("SELECT job FROM agenda WHERE due <= ? ORDER BY due LIMIT ?", now, limit)
        .flat(),
    ringBy(time) {
      if (alarmAt === undefined) agenda.syncAlarm();
      else if (time < alarmAt) setAlarm(time);
    },
    syncAlarm() {
      setAlarm(store.query<[number | null]>("SELECT min(due) FROM agenda")[0]?.[0] ?? Infinity);
    },
    alarmRang() {
      alarmAt = Infinity;
    },
  };
  return agenda;
}
