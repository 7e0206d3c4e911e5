// A job in memory: its events, their state, and the one way to add to them.
import type { Progress } from "../api.ts";
import type { Caller } from "../auth/grants.ts";
import { showOutcome } from "../runs/results.ts";
import {
  applyEvent,
  type JobEvent,
  type JobEvents,
  type JobState,
  type Stamped,
  stateOf,
} from "../runs/state.ts";
import type { Slice } from "./slice.ts";
import type { Store } from "./store.ts";

/** Deltas that listeners may have seen before they are stored. */
export const MAX_UNSTORED_DELTAS = 1000;

export interface Job {
  readonly number: number;
  readonly events: JobEvents;
  readonly state: JobState;
  /** Aborted when the run ends. */
  readonly cancel: AbortController;
  slice: Slice;
  /** The owner, as last checked. */
  owner?: Promise<Caller | undefined>;
  onProgress?(update: Progress): void;
  /** Set once this copy must not be used: storage failed, or the session was erased. */
  fault?: unknown;
  /** Stores events in one commit, and only then applies them. */
  append(...events: JobEvent[]): void;
  say(delta: string): void;
  changed(): Promise<void>;
  notify(): void;
  /** Rejects with the job's fault, if it has one before `done` holds. */
  until(done: () => boolean): Promise<void>;
}

export interface JobHost {
  store: Store;
  resultChars: number;
  /** Commits `write`, with whatever else must be true of a job that has changed. */
  commit<T>(job: Job, write: () => T): T;
  appended(job: Job, events: JobEvent[]): void;
}

export function createJob(host: JobHost, number: number, events: JobEvents, slice: Slice): Job {
  const { store } = host;
  let nextRow: number | undefined;
  let unstored: Stamped<JobEvent & { type: "text" }> | undefined;
  let change: PromiseWithResolvers<void> | undefined;

  /** In a run, an output that no model would be shown whole is stored aside, and not kept in memory. */
  function setAside(event: Stamped<JobEvent>, row: number): number {
    if (!job.state.run || !("outcome" in event) || event.outcome.status !== "ok") return row;
    const { output, ...rest } = event.outcome;
    if ((JSON.stringify(output)?.length ?? 0) <= host.resultChars) return row;
    event.outcome = {
      ...rest,
      excerpt: { row, content: showOutcome(event.outcome, host.resultChars) },
    };
    return store.write(row, "value", output);
  }

  function save(added: Stamped<JobEvent>[]): void {
    if (job.fault) throw job.fault;
    nextRow = host.commit(job, () => {
      let row = nextRow ?? store.nextRow(number);
      for (const event of unstored ? [unstored, ...added] : added) {
        row = store.write(setAside(event, row), event.type, event);
        if (event.type === "summary") store.bind("summary", number);
      }
      return row;
    });
    unstored = undefined;
  }

  const job: Job = {
    number,
    events,
    state: stateOf(events),
    cancel: new AbortController(),
    slice,
    append(...added) {
      if (added.length === 0) return;
      const at = Date.now();
      const stamped = added.map((event) => ({ ...event, at }));
      save(stamped);
      for (const event of stamped) {
        events.push(event);
        applyEvent(job.state, event);
      }
      host.appended(job, stamped);
      job.notify();
    },
    say(delta) {
      if (unstored?.deltas.length === MAX_UNSTORED_DELTAS) save([]);
      if (!unstored) {
        unstored = { type: "text", deltas: [], at: Date.now() };
        events.push(unstored);
      }
      unstored.deltas.push(delta);
      applyEvent(job.state, { type: "text", deltas: [delta], at: unstored.at });
      job.notify();
    },
    changed() {
      change ??= Promise.withResolvers();
      return change.promise;
    },
    notify() {
      change?.resolve();
      change = undefined;
    },
    async until(done) {
      while (!done()) {
        if (job.fault) throw job.fault;
        await job.changed();
      }
    },
  };
  return job;
}
