// Moves a job's calls on from whatever phase the log says they are in. A first try, an approval and
// a recovery after a crash are all the same code.

import { canWait } from "../catalog/compile-tool.ts";
import {
  callbackFor,
  hasNowhereToReport,
  NO_ADDRESS,
  needsIntent,
  startWaiting,
} from "./deferred.ts";
import type { Invocation } from "./invocation.ts";
import { invocationOf, type Job, OWNER_GONE } from "./job.ts";
import type { Outcome } from "./outcome.ts";
import { type Begun, type Result, runPipeline } from "./pipeline.ts";
import { type ClaimingJob, findRepeat } from "./repeats.ts";
import { type CallRecord, evidenceEvent, isRunning, isWaiting, stopEvent } from "./state.ts";
import { WAITS } from "./waiting.ts";

/** When the call next needs work. Infinity if only a person can move it on. */
export function dueAt(job: Job, call: CallRecord): number {
  if (isWaiting(call)) return WAITS[call.phase].dueAt(job, call);
  return isRunning(call) ? 0 : Infinity;
}

/** Works on the calls that are due, several at once, until none is or the slice is spent. */
export async function advanceCalls(job: ClaimingJob): Promise<void> {
  const inFlight = new Map<CallRecord, Promise<unknown>>();
  const faults: unknown[] = [];
  while (true) {
    for (const call of job.state.open) {
      if (inFlight.size >= job.runtime.limits.concurrency || faults.length > 0) break;
      if (inFlight.has(call) || dueAt(job, call) > Date.now() || !job.slice.hasRoom()) continue;
      const work = isWaiting(call) ? WAITS[call.phase].whenDue(job, call) : makeCall(job, call);
      inFlight.set(
        call,
        work.catch((fault) => faults.push(fault)).finally(() => inFlight.delete(call)),
      );
    }
    if (inFlight.size === 0) break;
    // A change to the job, such as an approval, can make another call due.
    await Promise.race([job.changed(), ...inFlight.values()]);
  }
  // Thrown only now, so that the other calls could still store their results.
  if (faults.length > 0) throw faults[0];
}

async function makeCall(job: ClaimingJob, call: CallRecord): Promise<void> {
  job.slice.spend();
  const owner = await job.recheckOwner();
  if (!isRunning(call) || owner === "later") return;
  if (!owner) return job.append(stopEvent(call, OWNER_GONE));
  const invocation = invocationOf(job, call, owner);
  if (!invocation) {
    const message = `${call.tool} has changed or been removed since this work began.`;
    return job.append(stopEvent(call, { code: "binding_changed", message }));
  }

  if (hasNowhereToReport(job, invocation.tool)) return job.append(stopEvent(call, NO_ADDRESS));

  const { effect } = invocation.tool;
  const startedAt = Date.now();
  let isRetry = false;
  const result = await runPipeline(invocation, call.input, {
    approval: call.phase !== "new" ? "given" : call.needsApproval,
    leastApproval: effect !== "read" && startedAt >= job.trustedUntil(),
    findRepeat: async (args) =>
      canWait(invocation.tool) ? findRepeat(job, call, invocation, args) : undefined,
    lostAttempts: call.attempts,
    async beforeAttempt() {
      if (isRetry) job.slice.spend();
      isRetry = true;
      if (!needsIntent(invocation.tool)) return undefined;
      const { secret, ...added } = callbackFor(job, call, invocation);
      job.append({ type: "call.started", callId: call.callId, effect, secret });
      await job.flush();
      return added;
    },
  });
  storeResult(job, call, invocation, result, startedAt);
}

/** A cancel or a callback may have ended the call, or made it `unknown`, while the pipeline was at work. */
function storeResult(
  job: Job,
  call: CallRecord,
  invocation: Invocation,
  result: Result,
  startedAt: number,
): void {
  const { callId } = call;
  const storeLate = (late?: Outcome | Begun): void => {
    if (late?.status === "deferred") startWaiting(job, call, invocation, late);
    else if (late) job.append(evidenceEvent(call, late, "late_result"));
  };
  const running = isRunning(call);
  const expiresAt = Date.now() + job.runtime.limits.approvalMs;
  if (result.status === "pending") {
    const approver = result.approval === "owner" ? "owner" : undefined;
    if (running) job.append({ type: "call.held", callId, expiresAt, approver });
  } else if (result.status === "input_required") {
    if (running) job.append({ type: "call.asked", callId, expiresAt, request: result.request });
  } else if (result.status === "deferred") {
    startWaiting(job, call, invocation, result);
  } else if (result.status === "unknown") {
    if (running) job.append({ type: "call.unknown", callId, error: result.error });
    call.attemptsUnderWay += result.late.length;
    for (const late of result.late) {
      job.keepUntil(late.then(storeLate).finally(() => call.attemptsUnderWay--));
    }
  } else if (result.status === "refused") {
    const outcome = { status: "error", error: result.error } as const;
    const refused = call.hasWaited ? undefined : true;
    if (running) job.append({ type: "call.ended", callId, outcome, startedAt, refused });
  } else if (running) {
    job.append({ type: "call.ended", callId, outcome: result, startedAt });
  } else if (call.attempts > 0) {
    storeLate(result);
  }
}
