// A job in memory: its events, their state, and the one way to add to them.
import type { Progress } from "../api/types.ts";
import type { Ledger } from "../calls/ledger.ts";
import type { JobEvent, JobEvents, Stamped } from "../runs/events.ts";
import { showOutcome } from "../runs/results.ts";
import { applyEvent, type JobState, stateOf } from "../runs/state.ts";
import type { Slice } from "./slice.ts";
import type { Store } from "./store.ts";

/** Deltas that listeners may have seen before they are stored. */
export const MAX_UNSTORED_DELTAS = 1000;

/** Each write to each listener costs CPU, so deltas that come faster than this go together. */
const TEXT_PAUSE_MS = 30;

/** Once a run holds this much in memory, only small outputs join it. */
const KEPT_CHARS = 4_000_000;
const SMALL_CHARS = 500;

type Extent = ReturnType<Store["extent"]>;

export interface Job {
  readonly number: number;
  readonly events: JobEvents;
  readonly state: JobState;
  /** Aborted when the run ends. */
  readonly cancel: AbortController;
  slice: Slice;
  /** The owner, as last checked. */
  owner?: ReturnType<Ledger["vouch"]>;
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
  let extent: Extent | undefined;
  let unstored: Stamped<JobEvent & { type: "text" }> | undefined;
  let textTimer: ReturnType<typeof setTimeout> | undefined;
  let change: PromiseWithResolvers<void> | undefined;

  /** Stores an output aside if no model would be shown it whole, or the run holds too much already. */
  function setAside(event: Stamped<JobEvent>, end: Extent): void {
    if (!job.state.run || !("outcome" in event) || event.outcome.status !== "ok") return;
    const { output, ...rest } = event.outcome;
    const chars = JSON.stringify(output)?.length ?? 0;
    const isFull = end.chars >= KEPT_CHARS;
    if (chars <= host.resultChars && (!isFull || chars <= SMALL_CHARS)) {
      end.chars += chars;
      return;
    }
    const aside = { output: end.nextRow, shown: store.write(end.nextRow, "value", output) };
    end.nextRow = store.write(aside.shown, "value", showOutcome(event.outcome, host.resultChars));
    event.outcome = { ...rest, aside };
  }

  function save(added: Stamped<JobEvent>[]): void {
    if (job.fault) throw job.fault;
    extent = host.commit(job, () => {
      const end = { ...(extent ?? store.extent(number)) };
      for (const event of unstored ? [unstored, ...added] : added) {
        setAside(event, end);
        end.nextRow = store.write(end.nextRow, event.type, event);
        if (event.type === "summary") store.bind("summary", number);
      }
      return end;
    });
    unstored = undefined;
  }

  function passTextOn(): void {
    textTimer = undefined;
    job.notify();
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
      if (textTimer === undefined) textTimer = setTimeout(passTextOn, TEXT_PAUSE_MS);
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
