// Reading a session across its runs.

import type { Page, TranscriptMessage } from "../api.ts";
import type { CatalogAgent, ToolContract, Toolset } from "../catalog/catalog-agent.ts";
import type { ResultSource } from "../runs/results.ts";
import { type JobEvents, type Position, type RunJob, stateOf } from "../runs/state.ts";
import { messagesOf, publicMessage } from "../runs/transcript.ts";
import { extendWindow, type Window } from "../runs/window.ts";
import type { Log } from "./log.ts";
import { createPager, decodeCursor, type PageRequest } from "./paging.ts";
import { SHELF, type Store } from "./store.ts";

/** The first run since the last reset. */
function firstRun(store: Store): number {
  return store.lookup("start") ?? SHELF.runs + 1;
}

function* readRuns(store: Store, first: number, last: number): Generator<[number, RunJob]> {
  for (const [job, events] of store.readJobs<JobEvents>(first, last, { text: false })) {
    yield [job, stateOf(events) as RunJob];
  }
}

export function resultSource({ store, runtime }: Log): ResultSource {
  return { limit: runtime.limits.resultChars, read: store.readValue };
}

/** The window as it stood before run `job`, in the conversation that began with run `start`. */
export interface Past {
  start: number;
  job: number;
  window: Window;
}

/** Reads only the runs that the object has not seen since it woke, and none that a summary covers. */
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

export function pageMessages(
  log: Log,
  { limit, cursor }: PageRequest,
): Page<"messages", TranscriptMessage> {
  const { store } = log;
  const [fromJob, fromIndex] = decodeCursor<Position>(cursor, ["number", "number"]) ?? [0, 0];
  const pager = createPager<TranscriptMessage>(limit);
  const last = store.lastJob(SHELF.runs) ?? 0;
  for (let job = Math.max(fromJob, firstRun(store)); job <= last && !pager.nextCursor; job++) {
    const state = log.peek(job) as RunJob;
    const runId = state.origin.runId as string;
    for (const [index, message] of messagesOf(
      state,
      resultSource(log),
      job === fromJob ? fromIndex : 0,
    )) {
      pager.offer([job, index], () => ({ ...publicMessage(message), runId }));
      if (pager.nextCursor) break;
    }
  }
  return { messages: pager.items, nextCursor: pager.nextCursor };
}

/** Part of a commit. Later runs see none of the earlier ones, which stay stored. */
export function markReset(store: Store, by: string): void {
  const start = store.nextJob(SHELF.runs);
  store.write(store.firstRow(store.nextJob(SHELF.notes)), "reset", { by, start, at: Date.now() });
  store.bind("start", start);
}

/** Part of a commit. Runs with the same tools share one stored copy of their contracts. */
export function saveToolset(store: Store, { id, contracts }: Toolset): void {
  if (store.lookup(`toolset:${id}`) !== undefined) return;
  const job = store.nextJob(SHELF.notes);
  store.write(store.firstRow(job), "value", contracts);
  store.bind(`toolset:${id}`, job);
}

export function contractsOf(store: Store, id: string, agent?: CatalogAgent): ToolContract[] {
  const current = agent?.toolset();
  if (current?.id === id) return current.contracts;
  return store.readValue(store.firstRow(store.lookup(`toolset:${id}`) as number));
}
