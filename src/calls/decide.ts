// A person's word on a waiting call. Each function checks the phase again after its last await,
// in the same tick as its append, so that of many racing decisions exactly one is stored.

import { ApiError } from "../api/errors.ts";
import type { Resolution } from "../api/types.ts";
import { admit, validate } from "./admit.ts";
import { expire } from "./advance.ts";
import { conclude } from "./conclude.ts";
import { type Ledger, reportEvent, stopEvent } from "./ledger.ts";
import { NOT_APPLIED, type Outcome } from "./outcome.ts";
import { checkOutput } from "./output.ts";
import { type CallRecord, statusOfCall } from "./record.ts";

export async function approve(
  ledger: Ledger,
  call: CallRecord,
  by: string,
  edit: unknown,
): Promise<void> {
  demandPhase(ledger, call, "pending");
  // If the tool has changed there is nothing to check an edit against; the call will end unrun.
  const invocation = edit === undefined ? undefined : ledger.bind(call);
  const input = invocation?.tool.coerce(edit);
  if (invocation) {
    const { refusal } = await admit(invocation, input);
    if (refusal) throw new ApiError(refusal.code, refusal.message);
    demandPhase(ledger, call, "pending");
  }
  ledger.append({ type: "call.decided", callId: call.callId, action: "approve", by, input });
}

export function reject(ledger: Ledger, call: CallRecord, by: string, reason?: string): void {
  demandPhase(ledger, call, "pending");
  const message = `An approver rejected the call${reason ? `: ${reason}` : "."}`;
  ledger.append(
    { type: "call.decided", callId: call.callId, action: "reject", by, reason },
    stopEvent(call, { code: "rejected", message }),
  );
}

export async function resolve(
  ledger: Ledger,
  call: CallRecord,
  by: string,
  resolution: Resolution,
): Promise<void> {
  if (!call.doubt) demandPhase(ledger, call, "unknown");
  const outcome = await outcomeOf(ledger, call, resolution);
  if (call.phase !== "unknown") {
    ledger.append(reportEvent(call, outcome, "resolve"));
    demandPhase(ledger, call, "unknown");
  }
  ledger.append(
    { type: "call.decided", callId: call.callId, action: "resolve", by },
    reportEvent(call, outcome, "resolve"),
  );
}

async function outcomeOf(
  ledger: Ledger,
  call: CallRecord,
  { status, output, error }: Resolution,
): Promise<Outcome> {
  const given = typeof error === "string" ? { message: error } : error;
  const refusal = { ...NOT_APPLIED, ...given };
  const invocation = ledger.bind(call);
  if (!invocation || (status === "ok" && output === undefined)) {
    return status === "ok" ? { status, output: output ?? null } : { status, error: refusal };
  }
  if (status === "ok") {
    const checked = await checkOutput(invocation, output);
    const problem = checked.status === "ok" ? checked.outputError : checked.error;
    if (problem) throw new ApiError("invalid_request", problem.message);
  }
  const valid = await validate(invocation, call.input);
  const args = valid.refusal ? call.input : valid.args;
  return conclude(invocation, args, status === "ok" ? { value: output } : { refusal });
}

function demandPhase(ledger: Ledger, call: CallRecord, phase: "pending" | "unknown"): void {
  if (call.phase === "pending" && Date.now() >= (call.expiresAt ?? Infinity)) expire(ledger, call);
  if (call.phase === phase) return;
  const { outcome } = call;
  if (outcome?.status === "error" && outcome.error.code === "expired") {
    throw new ApiError("expired", outcome.error.message);
  }
  throw new ApiError("conflict", `The call is ${statusOfCall(call)}, not ${phase}.`);
}
