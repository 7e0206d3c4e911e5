// A person's decision on a waiting call. Each only appends events: the job then goes on by itself.

import { ApiError, ownFailure } from "../api/errors.ts";
import type { Resolution } from "../api/types.ts";
import { type CatalogTool, compileTool } from "../catalog/compile-tool.ts";
import { service } from "../catalog/service.ts";
import { invocationOf, invocationWith, type Job, toolOf } from "./job.ts";
import { checkOutput, conclude, type Outcome } from "./outcome.ts";
import { admit, validate } from "./pipeline.ts";
import { type CallRecord, evidenceEvent, stopEvent } from "./state.ts";
import { demandWaiting, NOT_APPLIED } from "./waiting.ts";

export type DecisionRequest =
  | { action: "approve"; input?: unknown }
  | { action: "reject"; reason?: string }
  | ({ action: "resolve" } & Resolution);

/** Throws an `ApiError` if the call does not wait for this, or if what was sent with it is invalid. */
export async function decide(
  job: Job,
  call: CallRecord,
  by: string,
  decision: DecisionRequest,
): Promise<void> {
  if (decision.action === "approve") return approve(job, call, by, decision.input);
  if (decision.action === "reject") return reject(job, call, by, decision.reason);
  return resolve(job, call, by, decision);
}

async function approve(job: Job, call: CallRecord, by: string, edit: unknown): Promise<void> {
  demandWaiting(job, call, "pending");
  // If the tool has changed there is nothing to check an edit against; the call will end unrun.
  const invocation = edit === undefined ? undefined : invocationOf(job, call);
  const input = invocation?.tool.coerce(edit);
  if (invocation) {
    const edited = { ...invocation, input };
    const valid = await validate(edited, input);
    const { refusal } = valid.refusal ? valid : await admit(edited, input, valid.args, true);
    if (refusal) throw ApiError.from(refusal);
    demandWaiting(job, call, "pending");
  }
  job.append({ type: "call.decided", callId: call.callId, action: "approve", by, input });
}

function reject(job: Job, call: CallRecord, by: string, reason?: string): void {
  demandWaiting(job, call, "pending");
  const message = `An approver rejected the call${reason ? `: ${reason}` : "."}`;
  job.append(
    { type: "call.decided", callId: call.callId, action: "reject", by, reason },
    stopEvent(call, { code: "rejected", message }),
  );
}

async function resolve(job: Job, call: CallRecord, by: string, found: Resolution): Promise<void> {
  if (!call.whyUnknown) demandWaiting(job, call, "unknown");
  const outcome = await outcomeOf(job, call, found);
  const evidence = evidenceEvent(call, outcome, "resolve");
  // If other evidence settled the call first, this is recorded beside it and then refused.
  if (call.phase !== "unknown") job.append(evidence);
  demandWaiting(job, call, "unknown");
  job.append({ type: "call.decided", callId: call.callId, action: "resolve", by }, evidence);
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
    const checked = await checkOutput(bound, output);
    const problem = checked.status === "ok" ? checked.outputError : checked.error;
    if (problem) throw new ApiError("invalid_request", problem.message);
  }
  const valid = bound && (await validate(bound, call.input));
  const args = !valid || valid.refusal ? call.input : valid.args;
  const invocation = isChecked ? bound : invocationWith(job, call, withoutSchemas(job, call));
  return conclude(invocation, args, status === "ok" ? { value: output ?? null } : { refusal });
}

/** Stands in for a tool that has changed or gone, so that the after hooks still see its outcome. */
function withoutSchemas(job: Job, call: CallRecord): CatalogTool {
  const [serviceName = "", ...name] = call.tool.split(".");
  return compileTool({
    name: name.join("."),
    service:
      toolOf(job, call)?.definition.service ??
      job.runtime.catalog.services.get(serviceName) ??
      service(serviceName, {}),
    description: call.tool,
    effect: call.effect ?? "write",
    run() {},
  });
}
