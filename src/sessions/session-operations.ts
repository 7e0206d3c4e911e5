// What a log can be asked about its session as a whole.

import { ApiError } from "../api/errors.ts";
import type { CallDetail, Page, Run, Session, TranscriptMessage } from "../api/types.ts";
import { detailCall } from "../calls/ledger.ts";
import { isoTime, statusOfCall } from "../calls/record.ts";
import { endingEvents } from "../runs/ending.ts";
import { type JobState, onlyCall, type RunJob, viewRun } from "../runs/state.ts";
import { directoryShard } from "./addresses.ts";
import { describeSession } from "./announce.ts";
import { markReset, pageMessages } from "./history.ts";
import type { Log } from "./log.ts";
import { createPager, decodeCursor, type PageRequest, type Pager } from "./paging.ts";
import { askDirectory } from "./rpc.ts";
import { activeRun, sessionBusy } from "./run-operations.ts";
import { SHELF } from "./store.ts";

const SHELVES = [SHELF.runs, SHELF.calls];

export const sessionOperations = {
  readSession: (log: Log): Session => readSession(log),

  readMessages(log: Log, page: PageRequest): Page<"messages", TranscriptMessage> {
    demandSession(log);
    return pageMessages(log, page);
  },

  listRuns(log: Log, page: PageRequest): Page<"runs", Run> {
    const { items, nextCursor } = pageShelf(log, SHELF.runs, page, (state) =>
      viewRun(state as RunJob),
    );
    return { runs: items, nextCursor };
  },

  listCalls(log: Log, page: PageRequest): Page<"calls", CallDetail> {
    const { items, nextCursor } = pageShelf(log, SHELF.calls, page, (state) =>
      detailCall(onlyCall(state), state.origin),
    );
    return { calls: items, nextCursor };
  },

  reset(log: Log, { by }: { by: string }): Session {
    demandSession(log);
    const active = activeRun(log);
    // These two share one commit, as all writes do that have no await between them.
    active?.append(...endingEvents(active.state, { status: "cancelled" }));
    log.store.commit(() => markReset(log.store, by));
    return readSession(log);
  },

  async erase(log: Log): Promise<void> {
    demandErasable(log);
    await log.drained();
    demandErasable(log);
    await erase(log);
  },
};

function demandSession({ store }: Log): void {
  if (SHELVES.every((shelf) => store.lastJob(shelf) === undefined)) {
    throw new ApiError("not_found", "There is no such session.");
  }
}

export function latestJobs(log: Log): JobState[] {
  return SHELVES.flatMap((shelf) => log.peek(log.store.lastJob(shelf) ?? shelf) ?? []);
}

function readSession(log: Log): Session {
  demandSession(log);
  const latest = latestJobs(log);
  const earliest = SHELVES.flatMap((shelf) => log.peek(shelf + 1) ?? []);
  return {
    ...describeSession(latest[0] as JobState, true),
    createdAt: isoTime(Math.min(...earliest.map((state) => state.createdAt))),
    updatedAt: isoTime(Math.max(...latest.map((state) => state.updatedAt))),
  };
}

/** Newest first. */
function pageShelf<Item>(
  log: Log,
  shelf: number,
  { limit, cursor }: PageRequest,
  view: (state: JobState) => Item,
): Pager<Item> {
  demandSession(log);
  const [from = Infinity] = decodeCursor<[number]>(cursor, ["number"]) ?? [];
  const pager = createPager<Item>(limit);
  const newest = log.store.lastJob(shelf, from + 1) ?? shelf;
  for (let job = newest; job > shelf && !pager.nextCursor; job--) {
    pager.offer([job], () => view(log.peek(job) as JobState));
  }
  return pager;
}

function demandErasable(log: Log): void {
  demandSession(log);
  const active = activeRun(log);
  if (active) throw sessionBusy(active);
  for (const job of log.agenda.jobs()) {
    for (const call of log.peek(job)?.open ?? []) {
      const { callId } = call;
      const status = statusOfCall(call);
      throw new ApiError(
        "conflict",
        `The session's call ${callId} is ${status}. Settle it first.`,
        { callId },
      );
    }
  }
}

/** The directory goes first: a crash in between leaves a session that can be erased again. */
export function erase(log: Log): Promise<void> {
  const { log: name } = (latestJobs(log)[0] as JobState).origin;
  return log.ctx.blockConcurrencyWhile(async () => {
    await askDirectory(log.env, directoryShard(name), "remove", name);
    log.forget();
    await log.store.erase();
    log.agenda.syncAlarm();
  });
}
