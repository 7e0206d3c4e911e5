import type { Schedule } from "../../api/types.ts";
import { type JobState, newJobState } from "../../calls/job.ts";
import type { Origin } from "../../calls/state.ts";
import type { RunStart } from "../../runs/state.ts";
import type { Agenda } from "./agenda.ts";
import { firstRowOf, JOB_RANGES, type Store } from "./store.ts";

/** The run that each firing asks for. */
export interface Order extends Pick<RunStart, "agent" | "input"> {
  origin: Origin;
  maxTurns?: number;
}

/** Small enough for one row, which each firing rewrites. */
export interface StoredSchedule extends Schedule {
  /** Of all that it was made with. A repeated `scheduleId` must come with the same. */
  fingerprint: string;
}

/**
 * A session's schedules. Each is a note, whose first row is the schedule and whose others are its
 * order, and it goes by its entry on the agenda. The methods that write belong inside a commit.
 */
export class Schedules {
  readonly #store: Store;
  readonly #agenda: Agenda;

  constructor(store: Store, agenda: Agenda) {
    this.#store = store;
    this.#agenda = agenda;
  }

  entries(): number[] {
    return this.#store.keysStartingWith("schedule:").map(([, note]) => -note);
  }

  find(scheduleId: string): number | undefined {
    const note = this.#store.getKey(keyOf(scheduleId));
    return note && -note;
  }

  read(entry: number): StoredSchedule {
    return this.#store.readValue(firstRowOf(-entry));
  }

  /** Nothing if it was deleted since the alarm rang, even if a new one has taken its entry. */
  ifDue(entry: number): StoredSchedule | undefined {
    const schedule = this.entries().includes(entry) ? this.read(entry) : undefined;
    return schedule && Date.parse(schedule.nextAt) <= Date.now() ? schedule : undefined;
  }

  orderOf(entry: number): Order {
    return this.#store.readValue(firstRowOf(-entry) + 1);
  }

  add(schedule: StoredSchedule, order: Order): void {
    const store = this.#store;
    if (!this.opening()) {
      const note = store.nextJob(JOB_RANGES.notes);
      const { context, meta, ...origin } = order.origin;
      store.write(firstRowOf(note), "value", { origin, at: Date.now() });
      store.setKey("opening", note);
    }
    const note = store.nextJob(JOB_RANGES.notes);
    store.write(store.write(firstRowOf(note), "value", schedule), "value", order);
    store.setKey(keyOf(schedule.scheduleId), note);
    this.#agenda.wakeAt(-note, Date.parse(schedule.nextAt));
  }

  update(entry: number, schedule: StoredSchedule): void {
    this.#store.replace(firstRowOf(-entry), "value", schedule);
    this.#agenda.wakeAt(entry, Date.parse(schedule.nextAt));
  }

  remove(entry: number): void {
    this.#store.deleteKey(keyOf(this.read(entry).scheduleId));
    this.#store.deleteJob(-entry);
    this.#agenda.remove(entry);
  }

  /** Whose the session's first schedule was, and from when. It stands in for a job where there is none. */
  opening(): JobState | undefined {
    const note = this.#store.getKey("opening");
    if (note === undefined) return undefined;
    const { origin, at } = this.#store.readValue<{ origin: Origin; at: number }>(firstRowOf(note));
    return newJobState(origin, at);
  }
}

/** `keysStartingWith` finds only what goes on in ASCII. */
function keyOf(scheduleId: string): string {
  return `schedule:=${scheduleId}`;
}
