// What a log can be asked about child runs, by the logs above and below it.

import { ApiError } from "../../api/errors.ts";
import type { CallDetail } from "../../api/types.ts";
import { answerEvents } from "../../calls/decide.ts";
import type { JobState } from "../../calls/job.ts";
import { type CallRecord, detailCall, isWaiting, type Origin } from "../../calls/state.ts";
import { asker } from "../../objects/rpc.ts";
import { renewTrustFrom } from "../accounts/trust.ts";
import type { Log } from "../log.ts";
import { callOperations, hasCall, useCall } from "../operations/calls.ts";
import { cancel } from "../operations/runs.ts";
import { start } from "../operations/start.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { type ChildOperations, childLogOf, countDescendant, storeReport } from "./messages.ts";
import { isOpenQuestion, questionUnder, type Reply } from "./questions.ts";

type Argument<Name extends keyof ChildOperations> = Parameters<ChildOperations[Name]>[1];

/** The job of a child run, which is the first in its session. */
const CHILD_RUN = JOB_RANGES.runs + 1;

export const childOperations = {
  countDescendant: async (log: Log, asked: Argument<"countDescendant">): Promise<boolean> =>
    hasCall(log, asked.root) && useCall(log, asked.root, (job) => countDescendant(job, asked)),

  /** A run that is cancelled before it was started is still made, so that a late start finds it. */
  async startChild(log: Log, { isCancelled, ...request }: Argument<"startChild">): Promise<void> {
    const isNew = log.latestJobs().length === 0;
    if (!isNew && log.peek(CHILD_RUN)?.origin.parent?.callId !== request.origin.parent?.callId) {
      throw new ApiError("conflict", "The agent was not started, because its session was in use.");
    }
    await start(log, request, (job) => {
      // No request has just shown that the owner is still there.
      if (isNew) job.beginSlice();
      if (isCancelled) cancel(job);
    });
  },

  async childEnded(log: Log, { callId, report }: Argument<"childEnded">): Promise<void> {
    if (!hasCall(log, callId)) return;
    await useCall(log, callId, (job, call) => {
      job.demandRoomToStay();
      job.beginSlice();
      return storeReport(job, call, report);
    });
  },

  /** The calls that wait in the runs under this one. */
  waitingUnder: (log: Log, callId: string): Promise<CallDetail[]> =>
    useCall(log, callId, ({ state }, call) => waitingUnder(log, state, call)),

  async waitingInChild(log: Log): Promise<CallDetail[]> {
    const run = log.peek(CHILD_RUN);
    if (!run) return [];
    const lists = [...run.open].filter(isWaiting).map((call) => waitingUnder(log, run, call));
    return (await Promise.all(lists)).flat();
  },

  /** `origin` is of the owner's message, which vouches for each run on its way. */
  async questionInChild(log: Log, origin: Origin): Promise<string | undefined> {
    const run = log.current(CHILD_RUN);
    if (!run) return undefined;
    renewTrustFrom(log, origin);
    return run.open.values().find(isOpenQuestion)?.callId ?? questionUnder(log.env, run, origin);
  },

  /** Gives the answer as the hooks left it, if that is this reply. */
  async answerInChild(
    log: Log,
    { callId, reply }: { callId: string; reply: Reply },
  ): Promise<string | undefined> {
    if (!hasCall(log, callId)) return undefined;
    return useCall(log, callId, async (job, call) => {
      if (isOpenQuestion(call)) {
        job.demandRoomToStay();
        job.beginSlice();
        const events = await answerEvents(job, call, reply.origin.owner.id, reply.text, reply.id);
        if (isOpenQuestion(call)) job.append(...events);
      }
      if (call.replyId !== reply.id) return undefined;
      const { output } = await callOperations.readCall(log, callId);
      return typeof output === "string" ? output : "";
    });
  },
};

const ask = asker<{ waitingInChild(log: never, none: undefined): CallDetail[] }>("SESSIONS");

async function waitingUnder(log: Log, state: JobState, call: CallRecord): Promise<CallDetail[]> {
  if (call.agent === undefined) return [detailCall(call, state.origin)];
  return ask(log.env, childLogOf(state, call), "waitingInChild", undefined);
}
