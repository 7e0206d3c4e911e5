import type { JobState } from "../../calls/job.ts";
import { RETENTION_ENTRY } from "../storage/agenda.ts";
import type { Shared } from "./shared.ts";

/** One job's entry on the agenda: `busy` while the job is worked on, and then parked or gone. */
export class JobEntry {
  readonly #log: Shared;
  readonly #number: number;
  /** When the alarm takes the job up if this object dies. Infinity while the job is not `busy`. */
  #watchdogAt = Infinity;

  constructor(log: Shared, number: number) {
    this.#log = log;
    this.#number = number;
  }

  get isBusy(): boolean {
    return this.#watchdogAt < Infinity;
  }

  /** Commits a change, and with it a `busy` entry, so that the alarm sees it through after a crash. */
  commit(write: () => void, due = Date.now() + this.#log.runtime.limits.recoveryMs): void {
    const { store, agenda } = this.#log;
    const isSooner = due < this.#watchdogAt;
    store.commit(() => {
      if (isSooner) agenda.set(this.#number, due, { busy: true });
      write();
    });
    if (!isSooner) return;
    this.#watchdogAt = due;
    agenda.ringBy(due);
  }

  /** The job is `busy`, and the alarm checks on it no later than `due`. */
  watchBy(due: number): void {
    if (due < this.#watchdogAt) this.commit(() => {}, due);
  }

  /** The same, in place of a time that has come. */
  watchAgain(due: number): void {
    this.#watchdogAt = Infinity;
    this.watchBy(due);
  }

  /** The job waits for `due`, or, if nothing is left, is finished. */
  park({ open, origin }: JobState, due: number): void {
    const { store, agenda } = this.#log;
    const { retentionMs } = this.#log.runtime;
    const isInSession = origin.sessionId !== undefined;
    store.commit(() => {
      if (due < Infinity || open.size > 0) agenda.wakeAt(this.#number, due);
      else if (isInSession) agenda.remove(this.#number);
      else agenda.finish(this.#number);
      // Each use puts off a session's erasure. Outside a session, older calls come first.
      if (retentionMs && (isInSession || !agenda.entry(RETENTION_ENTRY))) {
        agenda.wakeAt(RETENTION_ENTRY, Date.now() + retentionMs);
      }
    });
    this.#watchdogAt = Infinity;
  }
}
