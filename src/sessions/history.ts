// Reading a session across its runs.

import type { Page, TranscriptMessage } from "../api/types.ts";
import type { Position } from "../runs/events.ts";
import type { ResultSource } from "../runs/results.ts";
import type { RunJob } from "../runs/state.ts";
import { messagesOf, publicMessage } from "../runs/transcript.ts";
import type { Log } from "./log.ts";
import { createPager, decodeCursor, type PageRequest } from "./paging.ts";
import { SHELF, type Store } from "./store.ts";

/** The first run since the last reset. */
export function firstRun(store: Store): number {
  return store.lookup("start") ?? SHELF.runs + 1;
}

export function resultSource({ store, runtime }: Log): ResultSource {
  return { limit: runtime.limits.resultChars, read: store.readValue };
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
    const from = job === fromJob ? fromIndex : 0;
    for (const [index, message] of messagesOf(state, resultSource(log), from)) {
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
