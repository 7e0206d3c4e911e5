// Keeps one job moving. Its three lanes run side by side, so that neither the directory nor a slow
// `onWaiting` holds up the work. While any is active the job is `busy` on the agenda, with the
// alarm as its watchdog.
import { advanceCalls } from "../calls/advance.ts";
import type { JobEvent } from "../runs/events.ts";
import { advanceRun } from "../runs/loop.ts";
import { isAtRest, isRunJob } from "../runs/state.ts";
import { runSpan, traced } from "../telemetry/spans.ts";
import { isNewsworthy, tellDirectory, tellHook } from "./announce.ts";
import type { Job } from "./job.ts";
import { logEvent, logFault } from "./job-lines.ts";
import { createLane, type Lane } from "./lane.ts";
import type { Log } from "./log.ts";
import { hasWorkLeft } from "./recovery.ts";
import { shelve, workDueAt } from "./shelve.ts";
import { nextTryAt, type Slice } from "./slice.ts";
import { ledgerOf, runnerOf } from "./wiring.ts";

/** A run that is over sooner than this is listed once, when it ends. */
const LIST_RUNNING_AFTER_MS = 500;

export interface Driver {
  job: Job;
  /** Requests and late results that are using the job. */
  pins: number;
  isActive(): boolean;
  /** Commits a change to the job, and with it the promise that the alarm will see it through. */
  commit<T>(write: () => T): T;
  appended(events: JobEvent[]): void;
  work(): void;
  announce(): void;
  /** The job is due: starts what is not under way, and sets the watchdog anew. */
  wake(slice: Slice): void;
}

export function createDriver(log: Log, job: Job, onIdle: () => void): Driver {
  const { store, agenda, runtime, env } = log;
  const { recoveryMs, retryDelayMs } = runtime.limits;
  const { state } = job;
  const { sessionId, runId, trace } = state.origin;
  /** When the job's `busy` entry is due. */
  let watchdogAt = Infinity;
  const retryAt = { directory: Infinity, hook: Infinity };

  const announcing = (name: keyof typeof retryAt, tell: typeof tellHook): Lane =>
    createLane(
      log.ctx,
      () => tell(log, job),
      (error) => {
        if (error) logFault(error, env, state);
        retryAt[name] = error ? nextTryAt(state.updatedAt, retryDelayMs * 4) : Infinity;
        rest();
      },
    );
  const listing = announcing("directory", tellDirectory);
  const telling = announcing("hook", tellHook);
  const working = createLane(log.ctx, advance, (error) => (error ? fail(error) : rest()));
  const isActive = (): boolean => working.active || listing.active || telling.active;

  function announce(): void {
    listing.start();
    if (runtime.hooks.onWaiting) telling.start();
  }

  async function advance(): Promise<void> {
    if (!isRunJob(state)) return advanceCalls(ledgerOf(log, job));
    const runner = runnerOf(log, job, state);
    if (isAtRest(state)) return advanceRun(runner);
    const timer = setTimeout(listing.start, LIST_RUNNING_AFTER_MS);
    const span = runSpan(state.run.agent, sessionId, runId as string);
    await traced(span, trace, () => advanceRun(runner)).finally(() => clearTimeout(timer));
  }

  /** This copy is given up. The job stays busy on the agenda, so it is recovered as after a crash. */
  function fail(error: unknown): void {
    if (!job.fault) logFault(error, env, state);
    job.fault ??= error;
    job.cancel.abort();
    job.notify();
    onIdle();
  }

  /** Commits `write` together with a watchdog that rings by `due`. */
  function watched<T>(due: number, write: () => T): T {
    const isSooner = due < watchdogAt;
    const result = store.commit(() => {
      if (isSooner) agenda.set(job.number, due, true);
      return write();
    });
    if (isSooner) {
      watchdogAt = due;
      agenda.ringBy(due);
    }
    return result;
  }

  function watch(due: number): void {
    if (due < watchdogAt) watched(due, () => {});
  }

  /** A lane has stopped. After the last, the job is shelved until it is next due. */
  function rest(): void {
    job.notify();
    if (working.active || job.fault) return;
    try {
      const due = workDueAt(log, job);
      if (isActive()) {
        watch(due);
      } else {
        store.commit(() => shelve(log, job, Math.min(due, retryAt.directory, retryAt.hook)));
        watchdogAt = Infinity;
        onIdle();
      }
    } catch (error) {
      fail(error);
    }
  }

  return {
    job,
    pins: 0,
    isActive,
    work: working.start,
    announce,
    commit: (write) => watched(Date.now() + recoveryMs, write),
    appended(events) {
      for (const event of events) logEvent(state, event);
      if (events.some((event) => event.type === "run.ended")) job.cancel.abort();
      if (events.some((event) => isNewsworthy(state, event))) announce();
      working.start();
    },
    wake(slice) {
      watchdogAt = Infinity;
      // With no work left, a crash is not counted as a recovery. So the pauses grow instead.
      watch(hasWorkLeft(state) ? Date.now() + recoveryMs : nextTryAt(state.updatedAt, recoveryMs));
      if (working.active && hasWorkLeft(state)) return;
      job.slice = slice;
      job.owner = undefined;
      working.start();
      announce();
    },
  };
}
