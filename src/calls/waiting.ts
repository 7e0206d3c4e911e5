// The one way to wait. Each reason is a row of `WAITS`. The rest of the code asks only whether a call
// waits: the agenda, the inbox, `onWaiting`, cancelling and resuming know no reason by name.

import { ApiError } from "../api/errors.ts";
import type { Failure } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { check, nextCheckAt, nextEarlyReadAt, readEarlyCallbacks } from "./deferred.ts";
import { runToolCode, withToken } from "./invocation.ts";
import { invocationOf, type Job, type JobState } from "./job.ts";
import { answerOfFinding, conclude } from "./outcome.ts";
import { validate } from "./pipeline.ts";
import {
  type CallEvent,
  type CallRecord,
  cancelEvents,
  evidenceEvent,
  isWaiting,
  statusOfCall,
  stopEvent,
} from "./state.ts";

const MAX_RECONCILE_CHECKS = 8;

interface Wait {
  /** When the job must wake for this call. Infinity if only a person can move it on. */
  dueAt(job: Job, call: CallRecord): number;
  /** Must put off `dueAt`, or it would be due again at once. */
  whenDue(job: Job, call: CallRecord): Promise<void>;
  /** Whether the call goes on waiting after its run has ended. */
  outlivesRun: boolean;
}

const FOR_A_PERSON: Wait = {
  dueAt: (_job, call) => call.expiresAt ?? Infinity,
  whenDue: async (job, call) => expire(job, call),
  outlivesRun: false,
};

export const WAITS: Record<WaitingStatus, Wait> = {
  /** For an approver, or for its owner to confirm. */
  pending: FOR_A_PERSON,
  /** For its owner to answer or to connect. */
  input_required: FOR_A_PERSON,
  /** For the result of work that has begun outside. */
  deferred: { dueAt: nextCheckAt, whenDue: check, outlivesRun: false },
  /** For evidence, however long that takes. Meanwhile the tool's `reconcile` is asked for some. */
  unknown: {
    dueAt(job, call) {
      const canAsk =
        call.checks < MAX_RECONCILE_CHECKS && invocationOf(job, call)?.tool.definition.reconcile;
      const pauseMs = job.runtime.limits.reconcileDelayMs * 4 ** call.checks;
      return Math.min(nextEarlyReadAt(call), canAsk ? call.changedAt + pauseMs : Infinity);
    },
    whenDue: (job, call) =>
      (nextEarlyReadAt(call) <= Date.now() ? readEarlyCallbacks : reconcile)(job, call),
    outlivesRun: true,
  },
};

/** The events that stop a job's open calls, when its run ends. */
export function stopCalls({ open }: JobState, reason: Failure): CallEvent[] {
  return [...open]
    .filter((call) => !(isWaiting(call) && WAITS[call.phase].outlivesRun))
    .flatMap((call) => cancelEvents(call, reason));
}

/**
 * Throws unless the call still waits with this status. Call it again after the last `await` before
 * appending a decision, so that of many racing decisions exactly one is stored.
 */
export function demandWaiting(job: Job, call: CallRecord, status: WaitingStatus): void {
  // The alarm may be late, and a decision must not get in before it.
  const isForPerson = isWaiting(call) && WAITS[call.phase] === FOR_A_PERSON;
  if (isForPerson && Date.now() >= FOR_A_PERSON.dueAt(job, call)) expire(job, call);
  if (call.phase === status) return;
  const { outcome } = call;
  if (outcome?.status === "error" && outcome.error.code === "expired") {
    throw new ApiError("expired", outcome.error.message);
  }
  throw new ApiError("conflict", `The call is ${statusOfCall(call)}, not ${status}.`);
}

function expire(job: Job, call: CallRecord): void {
  const message =
    call.phase === "pending"
      ? "Nobody decided on the call in time, so it was not made."
      : "The user did not respond in time, so the call was not made.";
  job.append(stopEvent(call, { code: "expired", message }));
}

async function reconcile(job: Job, call: CallRecord): Promise<void> {
  job.slice.spend();
  job.append({ type: "call.checked", callId: call.callId });
  const invocation = invocationOf(job, call);
  const valid = invocation && (await validate(invocation, call.input));
  if (!valid || valid.refusal) return;
  const { definition } = invocation.tool;
  const mayStillLand = call.attemptsUnderWay > 0;
  const ask = withToken(invocation, (ctx) => definition.reconcile?.(valid.args, ctx));
  const result = await runToolCode(invocation, ask, { attempt: call.checks });
  const answer = "value" in result && answerOfFinding(result.value);
  // "It never happened" cannot be known while an attempt is still running.
  if (!answer || (answer.refusal && mayStillLand)) return;
  const outcome = await conclude(invocation, valid.args, answer);
  job.append(evidenceEvent(call, outcome, "reconcile"));
}
