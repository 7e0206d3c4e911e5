// What a log can be asked about its session as a whole.

import { ApiError } from "../../api/errors.ts";
import { createPager, decodeCursor, type PageRequest, type Pager } from "../../api/paging.ts";
import type { CallDetail, Page, Run, Session, TranscriptMessage } from "../../api/types.ts";
import type { JobState } from "../../calls/job.ts";
import { detailCall, statusOfCall } from "../../calls/state.ts";
import { noSuchSession } from "../../objects/addresses.ts";
import { messagesOf, publicMessage } from "../../runs/history/messages.ts";
import { isRun, type Position, type RunState, viewRun } from "../../runs/state.ts";
import { isoTime } from "../../util/time.ts";
import type { LiveJob } from "../jobs/job.ts";
import { describeSession } from "../jobs/outbox.ts";
import { onlyCall } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { activeRun, cancel, demandNoActiveRun, useRun } from "./runs.ts";

const RANGES = [JOB_RANGES.runs, JOB_RANGES.calls];

export const sessionOperations = {
  readSession: (log: Log): Session => readSession(log),

  /** The tenant that its owner had when it was last used. */
  tenantOfSession(log: Log): { tenant?: string } {
    demandSession(log);
    const [latest] = log.latestJobs().sort((a, b) => b.createdAt - a.createdAt);
    return { tenant: latest?.origin.owner.tenant };
  },

  /** The transcript since the last reset, oldest first. */
  messages(log: Log, { limit, cursor }: PageRequest): Page<"messages", TranscriptMessage> {
    demandSession(log);
    const { conversation } = log;
    const [fromJob, fromIndex] = decodeCursor<Position>(cursor, ["number", "number"]) ?? [0, 0];
    const pager = createPager<TranscriptMessage>(limit);
    const last = log.store.lastJob(JOB_RANGES.runs) ?? 0;
    for (
      let job = Math.max(fromJob, conversation.first());
      job <= last && !pager.nextCursor;
      job++
    ) {
      const run = log.peek(job) as RunState;
      const runId = run.origin.runId as string;
      for (const [index, message] of messagesOf(
        run,
        conversation,
        job === fromJob ? fromIndex : 0,
      )) {
        pager.offer([job, index], () => ({ ...publicMessage(message), runId }));
        if (pager.nextCursor) break;
      }
    }
    return { messages: pager.items, nextCursor: pager.nextCursor };
  },

  runs(log: Log, page: PageRequest): Page<"runs", Run> {
    const { items, nextCursor } = newestFirst(log, JOB_RANGES.runs, page, (state) =>
      viewRun(state as RunState),
    );
    return { runs: items, nextCursor };
  },

  calls(log: Log, page: PageRequest): Page<"calls", CallDetail> {
    const { items, nextCursor } = newestFirst(log, JOB_RANGES.calls, page, (state) =>
      detailCall(onlyCall(state), state.origin),
    );
    return { calls: items, nextCursor };
  },

  async reset(log: Log, by: string): Promise<Session> {
    demandSession(log);
    const reset = (job?: LiveJob<RunState>): Session => {
      // With no await between them, the cancel and the reset reach the disk together.
      if (job) cancel(job);
      log.store.commit(() => log.conversation.reset(by));
      return readSession(log);
    };
    const active = activeRun(log);
    return active ? useRun(log, active.runId, reset) : reset();
  },

  async erase(log: Log): Promise<void> {
    demandErasable(log);
    await log.idle();
    demandErasable(log);
    await log.erase();
  },
};

function demandSession({ store }: Log): void {
  if (RANGES.every((range) => store.lastJob(range) === undefined)) throw noSuchSession();
}

function readSession(log: Log): Session {
  demandSession(log);
  const latest = log.latestJobs();
  const earliest = RANGES.flatMap((range) => log.peek(range + 1) ?? []);
  return {
    ...describeSession(latest[0] as JobState, true),
    createdAt: isoTime(Math.min(...earliest.map((state) => state.createdAt))),
    updatedAt: isoTime(Math.max(...latest.map((state) => state.updatedAt))),
  };
}

function newestFirst<Item>(
  log: Log,
  range: number,
  { limit, cursor }: PageRequest,
  view: (state: JobState) => Item,
): Pager<Item> {
  demandSession(log);
  const [from = Infinity] = decodeCursor<[number]>(cursor, ["number"]) ?? [];
  const pager = createPager<Item>(limit);
  const newest = log.store.lastJob(range, from + 1) ?? range;
  for (let job = newest; job > range && !pager.nextCursor; job--) {
    const state = log.peek(job) as JobState;
    if (!isRepeat(state)) pager.offer([job], () => view(state));
  }
  return pager;
}

/** A direct call that was answered with the call that it repeats. Its caller never saw its own ID. */
function isRepeat(state: JobState): boolean {
  if (isRun(state)) return false;
  const { outcome, hasWaited } = onlyCall(state);
  return !hasWaited && outcome?.status === "error" && outcome.error.callId !== undefined;
}

function demandErasable(log: Log): void {
  demandSession(log);
  demandNoActiveRun(log);
  for (const job of log.agenda.jobs()) {
    for (const call of log.peek(job)?.open ?? []) {
      const { callId } = call;
      const message = `The session's call ${callId} is ${statusOfCall(call)}. Settle it first.`;
      throw new ApiError("conflict", message, { callId });
    }
  }
}
