// Moves logged calls on from whatever phase the log says they are in. A first try, an approval and
// a recovery after a crash are all the same code.

import type { Reconciliation } from "../catalog/tool.ts";
import { validate } from "./admit.ts";
import { conclude } from "./conclude.ts";
import { holdEvent, type Ledger, OWNER_GONE, reportEvent, stopEvent } from "./ledger.ts";
import { NOT_APPLIED } from "./outcome.ts";
import { type Result, runPipeline } from "./pipeline.ts";
import { type CallRecord, isRunning } from "./record.ts";
import { type Answer, runUserCode } from "./user-code.ts";

const MAX_CHECKS = 8;

/** When the call next needs work. Infinity if only a person can move it on. */
export function dueAt(ledger: Ledger, call: CallRecord): number {
  if (isRunning(call)) return 0;
  if (call.phase === "pending") return call.expiresAt ?? Infinity;
  const canCheck = call.phase === "unknown" && call.checks < MAX_CHECKS;
  if (!canCheck || !ledger.bind(call)?.tool.definition.reconcile) return Infinity;
  return call.changedAt + ledger.limits.reconcileDelayMs * 4 ** call.checks;
}

/** Works on the calls that are due, several at once, until none is or the slice is spent. */
export async function advanceCalls(ledger: Ledger): Promise<void> {
  const inFlight = new Set<CallRecord>();
  const faults: unknown[] = [];
  while (true) {
    for (const call of ledger.open) {
      if (inFlight.size >= ledger.limits.concurrency || faults.length > 0) break;
      if (inFlight.has(call) || dueAt(ledger, call) > Date.now() || !ledger.slice.hasRoom()) {
        continue;
      }
      inFlight.add(call);
      advanceCall(ledger, call)
        .catch((fault) => faults.push(fault))
        .finally(() => {
          inFlight.delete(call);
          ledger.notify();
        });
    }
    if (inFlight.size === 0) break;
    await ledger.changed();
  }
  // Thrown only now, so that the other calls could still store their results.
  if (faults.length > 0) throw faults[0];
}

async function advanceCall(ledger: Ledger, call: CallRecord): Promise<void> {
  if (call.phase === "pending") return expire(ledger, call);
  ledger.slice.spend();
  return call.phase === "unknown" ? reconcile(ledger, call) : run(ledger, call);
}

export function expire(ledger: Ledger, call: CallRecord): void {
  const message = "Nobody decided on the call in time, so it was not made.";
  ledger.append(stopEvent(call, { code: "expired", message }));
}

async function run(ledger: Ledger, call: CallRecord): Promise<void> {
  const { callId } = call;
  const owner = await ledger.vouch();
  if (!isRunning(call) || owner === "later") return;
  if (!owner) return ledger.append(stopEvent(call, OWNER_GONE));
  const invocation = ledger.bind(call);
  if (!invocation) {
    const message = `${call.tool} has changed or been removed since this work began.`;
    return ledger.append(stopEvent(call, { code: "binding_changed", message }));
  }

  invocation.ctx.caller = owner;
  const { effect } = invocation.tool;
  const startedAt = Date.now();
  let retrying = false;
  const result = await runPipeline(invocation, call.input, {
    admitted: call.phase !== "new",
    lostAttempts: call.attempts,
    async beforeAttempt() {
      if (retrying) ledger.slice.spend();
      retrying = true;
      if (effect === "read") return;
      ledger.append({ type: "call.started", callId, effect });
      await ledger.durable();
    },
  });
  record(ledger, call, result, startedAt);
}

/** A cancel may have ended the call, or made it `unknown`, while the pipeline was at work. */
function record(ledger: Ledger, call: CallRecord, result: Result, startedAt: number): void {
  const { callId } = call;
  const running = isRunning(call);
  if (result.status === "pending") {
    if (running) ledger.append(holdEvent(callId, ledger.limits));
  } else if (result.status === "unknown") {
    if (running) ledger.append({ type: "call.unknown", callId, error: result.error });
    for (const late of result.late) {
      ledger.hold(
        late.then((outcome) => outcome && ledger.append(reportEvent(call, outcome, "late_result"))),
      );
    }
  } else if (running) {
    ledger.append({ type: "call.ended", callId, outcome: result, startedAt });
  } else if (call.attempts > 0) {
    ledger.append(reportEvent(call, result, "late_result"));
  }
}

async function reconcile(ledger: Ledger, call: CallRecord): Promise<void> {
  ledger.append({ type: "call.checked", callId: call.callId });
  const invocation = ledger.bind(call);
  const valid = invocation && (await validate(invocation, call.input));
  if (!valid || valid.refusal) return;
  const { definition } = invocation.tool;
  const result = await runUserCode(invocation, (ctx) => definition.reconcile?.(valid.args, ctx), {
    attempt: call.checks,
  });
  const answer = "value" in result && answerOf(result.value);
  if (!answer) return;
  const outcome = await conclude(invocation, valid.args, answer);
  ledger.append(reportEvent(call, outcome, "reconcile"));
}

function answerOf(finding: Reconciliation | undefined): Answer | undefined {
  if (finding?.status === "done") return { value: finding.output };
  if (finding?.status !== "never") return undefined;
  return {
    refusal: { ...NOT_APPLIED, message: finding.reason ?? NOT_APPLIED.message },
  };
}
