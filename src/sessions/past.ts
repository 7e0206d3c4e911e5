// What a run's model is shown of the runs before it.
import type { JobEvents } from "../runs/events.ts";
import { type RunJob, stateOf } from "../runs/state.ts";
import { extendWindow, type Window } from "../runs/window.ts";
import { firstRun, resultSource } from "./history.ts";
import type { Log } from "./log.ts";
import type { Store } from "./store.ts";

/** The window as it stood before run `job`, in the conversation that began with run `start`. */
export interface Past {
  start: number;
  job: number;
  window: Window;
}

/**
 * Reads only the runs that the object has not seen since it woke, and none that a summary covers.
 * The answer is kept for the next run, so `job` must not have ended.
 */
export function windowBefore(log: Log, job: number): Window {
  const start = firstRun(log.store);
  const known =
    log.past?.start === start && log.past.job <= job ? log.past : summarisedPast(log, start);
  const runs = known.job < job ? readRuns(log.store, known.job, job - 1) : [];
  log.past = { start, job, window: extendWindow(known.window, runs, resultSource(log)) };
  return log.past.window;
}

function summarisedPast(log: Log, start: number): Past {
  const summarised = log.store.lookup("summary") ?? 0;
  const summary = summarised >= start ? log.peek(summarised)?.run?.summaries.at(-1) : undefined;
  return {
    start,
    job: summary?.until[0] ?? start,
    window: { summary, entries: [], reportedTokens: 0 },
  };
}

function* readRuns(store: Store, first: number, last: number): Generator<[number, RunJob]> {
  for (const [job, events] of store.readJobs<JobEvents>(first, last, { text: false })) {
    yield [job, stateOf(events) as RunJob];
  }
}
