// A person's decision on a waiting call. Each only appends events: the job then goes on by itself.

import { ApiError, ownFailure } from "../api/errors.ts";
import type { Resolution } from "../api/types.ts";
import { waitsForOwner } from "../api/waiting.ts";
import { type Caller, whyCannotDecide } from "../auth/grants.ts";
import { invocationOf, invocationWith, type Job, withoutSchemas } from "./job.ts";
import { demandMayDecide } from "./may-decide.ts";
import { conclude, NOT_APPLIED, type Outcome, problemOfOutput } from "./outcome.ts";
import { admit, argsOf, validate } from "./pipeline.ts";
import {
  type CallEvent,
  type CallRecord,
  cancelEvents,
  evidenceEvent,
  isRunning,
  stopEvent,
  viewCall,
} from "./state.ts";
import { CANCELLED } from "./user-code.ts";
import { demandWaiting } from "./waiting.ts";

export type DecisionRequest =
  | { action: "approve"; input?: unknown; comment?: string }
  | { action: "reject"; reason?: string; comment?: string }
  | { action: "answer"; answer: string }
  | { action: "cancel" }
  | ({ action: "resolve" } & Resolution);

type Asked<Action> = Extract<DecisionRequest, { action: Action }>;

/**
 * Throws an `ApiError` if the call does not wait for this, if what was sent with it is invalid, or
 * if `by` may not decide on the call as it is now, or as it is edited.
 */
export async function decide(
  job: Job,
  call: CallRecord,
  by: Caller,
  decision: DecisionRequest,
): Promise<void> {
  switch (decision.action) {
    case "approve":
      return approve(job, call, by, decision);
    case "reject":
      return reject(job, call, by, decision);
    case "answer":
      return answer(job, call, by.id, decision.answer);
    case "cancel":
      return cancel(job, call);
    case "resolve":
      return resolve(job, call, by, decision);
  }
}

async function approve(
  job: Job,
  call: CallRecord,
  by: Caller,
  { input: edit, comment }: Asked<"approve">,
): Promise<void> {
  demandWaiting(job, call, "pending");
  demandApprover(job, call, by, call.approver);
  await demandMayDecide(job, call, by);
  if (call.approver && edit === undefined) await demandStillOwners(job, call, by);
  // If the tool has changed there is nothing to check an edit against; the call will end unrun.
  const invocation = edit === undefined ? undefined : invocationOf(job, call);
  const input = invocation?.tool.coerce(edit);
  if (invocation) {
    const edited = { ...invocation, input };
    const valid = await validate(edited, input);
    const admission = valid.refusal ? valid : await admit(edited, input, valid.args, false);
    if (admission.refusal) throw ApiError.from(admission.refusal);
    const needed = admission.needsApproval;
    if (needed) demandApprover(job, call, by, needed === "owner" ? needed : undefined, EDITED);
    await demandMayDecide(job, call, by, input);
  }
  demandWaiting(job, call, "pending");
  job.append({
    type: "call.decided",
    callId: call.callId,
    action: "approve",
    by: by.id,
    comment,
    input,
  });
}

/**
 * The rule may have turned stricter since the owner was asked, by a deploy or by what it reads, such
 * as a daily total. The call then waits for an approver instead.
 */
async function demandStillOwners(job: Job, call: CallRecord, by: Caller): Promise<void> {
  const invocation = invocationOf(job, call);
  const valid = invocation && (await validate(invocation, call.input));
  if (!valid || valid.refusal) return;
  // The before hooks have their say when the call starts.
  const admission = await admit({ ...invocation, hooks: [] }, call.input, valid.args, false);
  if (admission.refusal) throw ApiError.from(admission.refusal);
  if (admission.needsApproval !== true) return;
  demandWaiting(job, call, "pending");
  job.append({ type: "call.held", callId: call.callId, expiresAt: call.expiresAt as number });
  demandApprover(job, call, by, undefined, "The call now needs another person's approval. ");
}

const EDITED = "The edited input needs another person's approval. ";

function demandApprover(
  { state }: Job,
  { tool }: CallRecord,
  by: Caller,
  approver: CallRecord["approver"],
  preface = "",
): void {
  const owner = state.origin.owner.id;
  const reason = whyCannotDecide(by, { owner, tool, status: "pending", approver });
  if (reason) throw new ApiError("forbidden", preface + reason);
}

async function reject(
  job: Job,
  call: CallRecord,
  by: Caller,
  { reason, comment }: Asked<"reject">,
): Promise<void> {
  const status = call.phase === "input_required" ? call.phase : "pending";
  demandWaiting(job, call, status);
  const { origin } = job.state;
  const isDeclined = by.id === origin.owner.id && waitsForOwner(viewCall(call, origin));
  if (!isDeclined) {
    await demandMayDecide(job, call, by);
    demandWaiting(job, call, status);
  }
  const who = isDeclined ? "The user" : "An approver";
  const message = `${who} rejected the call${reason ? `: ${reason}` : "."}`;
  job.append(
    { type: "call.decided", callId: call.callId, action: "reject", by: by.id, reason, comment },
    stopEvent(call, { code: "rejected", message }),
  );
}

async function answer(job: Job, call: CallRecord, by: string, text: string): Promise<void> {
  demandWaiting(job, call, "input_required");
  if (call.request?.type !== "question") {
    throw new ApiError("conflict", "The call waits for a connection, not for an answer.");
  }
  const events = await answerEvents(job, call, by, text);
  demandWaiting(job, call, "input_required");
  job.append(...events);
}

/** What answers a question, once the after hooks have seen it. Check that it still waits. */
export async function answerEvents(
  job: Job,
  call: CallRecord,
  by: string,
  text: string,
  replyId?: string,
): Promise<CallEvent[]> {
  const invocation = invocationWith(job, call, withoutSchemas(job, call));
  const outcome = await conclude(invocation, call.input, { value: text });
  const { callId } = call;
  return [
    { type: "call.decided", callId, action: "answer", by, replyId },
    { type: "call.ended", callId, outcome },
  ];
}

/** The owner has done what an `input_required` call asked. Does nothing to any other call. */
export function resume(job: Job, call: CallRecord): void {
  const isWaiting = call.phase === "input_required" && Date.now() < (call.expiresAt as number);
  if (isWaiting) job.append({ type: "call.resumed", callId: call.callId });
}

/** A call that has ended, or is `unknown`, stays as it is. */
function cancel(job: Job, call: CallRecord): void {
  if (call.outcome || call.phase === "unknown") return;
  const { runId } = job.state.origin;
  if (isRunning(call) && runId !== undefined) {
    throw new ApiError("conflict", "The call is running in a run. Cancel that run.", { runId });
  }
  job.append(...cancelEvents(call, CANCELLED));
}

async function resolve(job: Job, call: CallRecord, by: Caller, found: Resolution): Promise<void> {
  if (!call.whyUnknown) demandWaiting(job, call, "unknown");
  await demandMayDecide(job, call, by);
  const outcome = await outcomeOf(job, call, found);
  const evidence = evidenceEvent(call, outcome, "resolve");
  // If other evidence settled the call first, this is recorded beside it and then refused.
  if (call.phase !== "unknown") job.append(evidence);
  demandWaiting(job, call, "unknown");
  const { callId } = call;
  job.append(
    { type: "call.decided", callId, action: "resolve", by: by.id, comment: found.comment },
    evidence,
  );
}

async function outcomeOf(
  job: Job,
  call: CallRecord,
  { status, output, error }: Resolution,
): Promise<Outcome> {
  const given = typeof error === "string" ? { message: error } : error;
  const refusal = ownFailure({ ...NOT_APPLIED, ...given });
  const bound = invocationOf(job, call);
  const isChecked = bound && output !== undefined;
  if (isChecked && status === "ok") {
    const problem = await problemOfOutput(bound, output);
    if (problem) throw new ApiError("invalid_request", problem.message);
  }
  const args = bound ? await argsOf(bound) : call.input;
  const invocation = isChecked ? bound : invocationWith(job, call, withoutSchemas(job, call));
  return conclude(invocation, args, status === "ok" ? { value: output ?? null } : { refusal });
}
