// What a log can be asked about its session as a whole.

import { ApiError } from "../../api/errors.ts";
import { createPager, decodeCursor, type PageRequest, type Pager } from "../../api/paging.ts";
import type { CallDetail, Page, Run, Session, TranscriptMessage } from "../../api/types.ts";
import type { JobState } from "../../calls/job.ts";
import { detailCall, statusOfCall } from "../../calls/state.ts";
import { noSuchSession } from "../../objects/addresses.ts";
import { transcriptOf } from "../../runs/history/transcript.ts";
import { isRun, type Position, type RunState, viewRun } from "../../runs/state.ts";
import { isoTime } from "../../util/time.ts";
import { eraseChildren, isReportDue, tellParent } from "../children/messages.ts";
import { mayOweEvents } from "../jobs/on-event.ts";
import { describeSession, isRepeat, titleOf } from "../jobs/report.ts";
import { onlyCall } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { cancel } from "./runs.ts";
import { activeRun, sessionBusy } from "./start.ts";

const RANGES = [JOB_RANGES.runs, JOB_RANGES.calls];

export const sessionOperations = {
  readSession: (log: Log): Session => readSession(log),

  /** The tenant that its owner had when it was last used. */
  tenantOfSession(log: Log): { tenant?: string } {
    demandSession(log);
    const [latest] = log.latestJobs().sort((a, b) => b.createdAt - a.createdAt);
    return { tenant: latest?.origin.owner.tenant };
  },

  /** The transcript, oldest first: since the last reset, or with what resets and retractions have `hidden`. */
  messages(
    log: Log,
    { limit, cursor, hidden }: PageRequest & { hidden?: boolean },
  ): Page<"messages", TranscriptMessage> {
    demandSession(log);
    const { conversation } = log;
    const [fromJob, fromIndex] = decodeCursor<Position>(cursor, ["number", "number"]) ?? [0, 0];
    const pager = createPager<TranscriptMessage>(limit);
    const last = log.queue.current() ?? 0;
    const first = conversation.first();
    for (
      let job = Math.max(fromJob, hidden ? JOB_RANGES.runs + 1 : first);
      job <= last && !pager.nextCursor;
      job++
    ) {
      const from = job === fromJob ? fromIndex : 0;
      const run = log.peek(job) as RunState;
      const isHidden = job < first || run.isRetracted;
      if (isHidden && !hidden) continue;
      for (const [index, message] of transcriptOf(run, conversation, from)) {
        pager.offer([job, index], () => (isHidden ? { ...message, hidden: true } : message));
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
    // With no await between them, the cancels and the reset reach the disk together.
    const { queue } = log;
    const runs = activeRun(log) ? [...queue.queued().reverse(), queue.current()] : [];
    const cancels = Promise.all(runs.map((number) => log.use(number, cancel)));
    if (!activeRun(log)) {
      log.store.commit(() => {
        log.conversation.reset(by);
        log.journal.add({ type: "session_reset" });
      });
    }
    await cancels;
    return readSession(log);
  },

  async erase(log: Log): Promise<void> {
    demandErasable(log);
    await log.sendWhatIsOwed();
    await eraseChildren(log.env, log.allJobs());
    await log.idle();
    await makeSureParentHeard(log);
    demandErasable(log);
    demandHeard(log, log.agenda.jobs());
    await log.erase();
  },
};

export function demandSession({ store, schedules }: Log): void {
  const hasJobs = RANGES.some((range) => store.lastJob(range) !== undefined);
  if (!hasJobs && !schedules.opening()) throw noSuchSession();
}

export function readSession(log: Log): Session {
  demandSession(log);
  const latest = log.latestJobs();
  const resetAt = log.conversation.resetAt();
  const earliest = RANGES.flatMap((range) => log.peek(log.store.jobAfter(range) ?? 0) ?? []).concat(
    log.schedules.opening() ?? [],
  );
  return {
    ...describeSession(latest[0] as JobState, { isLatestRun: true }),
    resetAt: resetAt === undefined ? undefined : isoTime(resetAt),
    title: earliest.filter(isRun).map(titleOf)[0],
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
  const { store } = log;
  for (
    let job = store.lastJob(range, from + 1);
    job && !pager.nextCursor;
    job = store.lastJob(range, job)
  ) {
    const state = log.peek(job) as JobState;
    if (isRun(state) || !isRepeat(onlyCall(state))) pager.offer([job], () => view(state));
  }
  return pager;
}

/** Before a child's session is erased. A parent that had not heard would wait for ever, or start it again. */
export async function makeSureParentHeard(log: Log): Promise<void> {
  const states = log.agenda.jobs().flatMap((job) => log.peek(job) ?? []);
  const state = states.find(isReportDue);
  if (state) await tellParent({ state, env: log.env });
}

/** Else an owner could keep its work from `onEvent`. */
export function demandHeard(log: Log, jobs: number[]): void {
  const owesEvents = (job: number): boolean => {
    const events = log.agenda.entry(job) && log.eventsOf(job);
    return events !== undefined && mayOweEvents(events);
  };
  if (log.runtime.hooks.onEvent && jobs.some(owesEvents)) {
    throw new ApiError("conflict", "A hook has not yet heard of this work. Try again later.");
  }
}

function demandErasable(log: Log): void {
  demandSession(log);
  const active = activeRun(log);
  if (active) throw sessionBusy(active, "Wait for it to end, or cancel it.");
  for (const job of log.agenda.jobs()) {
    for (const call of log.peek(job)?.open ?? []) {
      const { callId } = call;
      const message = `The session's call ${callId} is ${statusOfCall(call)}. Settle it first.`;
      throw new ApiError("conflict", message, { callId });
    }
  }
}
