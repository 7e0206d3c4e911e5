// What a log shows to those who decide on its calls.

import { ApiError } from "../../api/errors.ts";
import { createPager, decodeCursor, type PageRequest } from "../../api/paging.ts";
import type { CallDetail, Page, TranscriptMessage } from "../../api/types.ts";
import { INBOX_STATUSES } from "../../api/waiting.ts";
import { type Caller, may } from "../../auth/grants.ts";
import { demandMayDecide } from "../../calls/may-decide.ts";
import { detailCall, isWaiting, statusOfCall } from "../../calls/state.ts";
import { transcriptOf } from "../../runs/history/transcript.ts";
import { isRun } from "../../runs/state.ts";
import type { Log } from "../log.ts";
import { jobOfCall, useCall } from "./calls.ts";

export const approverOperations = {
  /** Those of the calls that still wait, and that `mayDecide` does not keep from `reader`. */
  async readWaiting(
    log: Log,
    { callIds, reader }: { callIds: string[]; reader: Caller },
  ): Promise<CallDetail[]> {
    const { runtime, env } = log;
    const byJob = Map.groupBy(callIds, (callId) => jobOfCall(log, callId) ?? 0);
    const shown: CallDetail[] = [];
    // One job at a time, since a run may be large.
    for (const [number, ids] of byJob) {
      const state = log.peek(number);
      for (const call of ids.map((callId) => state?.calls.get(callId))) {
        if (!state || !call || !isWaiting(call)) continue;
        const detail = detailCall(call, state.origin);
        if (seesOnlyAsApprover(reader, detail.owner)) {
          const refusal = await demandMayDecide({ runtime, env, state }, call, reader).catch(
            Boolean,
          );
          if (refusal) continue;
        }
        shown.push(detail);
      }
    }
    return shown;
  },

  /** What the user and the agent have said in a waiting call's run, without what tools were sent or gave. */
  callMessages: (
    log: Log,
    { callId, reader, page }: { callId: string; reader: Caller; page: PageRequest },
  ): Promise<Page<"messages", TranscriptMessage>> =>
    useCall(log, callId, async (job, call) => {
      const { state } = job;
      if (seesOnlyAsApprover(reader, state.origin.owner.id))
        await demandMayDecide(job, call, reader);
      if (!isWaiting(call) || !INBOX_STATUSES.includes(call.phase)) {
        const message = `The call is ${statusOfCall(call)}, and waits for no decision.`;
        throw new ApiError("conflict", message);
      }
      const [from] = decodeCursor<[number]>(page.cursor, ["number"]) ?? [];
      const pager = createPager<TranscriptMessage>(page.limit);
      for (const [index, said] of isRun(state) ? transcriptOf(state, log.conversation, from) : []) {
        if (said.role === "tool" || "automatic" in said || !said.content) continue;
        const { role, content, createdAt, runId, runStatus } = said;
        pager.offer([index], () => ({ role, content, createdAt, runId, runStatus }) as typeof said);
        if (pager.nextCursor) break;
      }
      return { messages: pager.items, nextCursor: pager.nextCursor };
    }),
};

function seesOnlyAsApprover(reader: Caller, owner: string): boolean {
  return reader.id !== owner && !may(reader, "audit");
}
