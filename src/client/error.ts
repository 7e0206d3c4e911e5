import { failureOf } from "../api/errors.ts";
import type { Call, Failure, Run } from "../api/types.ts";

export interface ErrorDetails {
  /** The HTTP status of a refusal. */
  status?: number;
  /** The call that is not `ok`; or, for `already_made`, the one that was. */
  call?: Call;
  /** The run that did not complete. */
  run?: Run;
  /** What stands in the way, for `in_progress` and `session_busy`. */
  callId?: string;
  runId?: string;
  /** After no answer: pass these options again, and the same call or run goes on. */
  retryWith?: { idempotencyKey: string } | { runId: string } | { scheduleId: string };
}

/**
 * A refusal, a request with no answer, a call that is not `ok` or a run that did not complete.
 * `code` is the server's, the status of a call that waits, or `queued`, `waiting`, `cancelled`, `network` or
 * `bad_response`.
 *
 * @example if (error instanceof ToolpostError && error.code === "pending") notify(error.call);
 */
export class ToolpostError extends Error {
  override readonly name = "ToolpostError";
  readonly code: string;
  declare readonly status: ErrorDetails["status"];
  declare readonly call: ErrorDetails["call"];
  declare readonly run: ErrorDetails["run"];
  declare readonly callId: ErrorDetails["callId"];
  declare readonly runId: ErrorDetails["runId"];
  declare readonly retryWith: ErrorDetails["retryWith"];

  constructor({ code, message }: Failure, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    Object.assign(this, details);
  }
}

const WAITS_FOR: Partial<Record<Call["status"], string>> = {
  pending: "is waiting for a person's approval",
  input_required: "is waiting for its owner to answer or to connect",
  deferred: "has begun, and its result comes later",
};

/** Why a call has not done its work, if so. `unknown` must not pass for an error, so loses its code. */
export function callFailure(call: Call): Failure | undefined {
  const { tool, callId, status, error } = call;
  if (status === "ok" || status === "error") return failureOf(call);
  const state =
    WAITS_FOR[status] ?? `may or may not have taken effect${error ? ` (${error.message})` : ""}`;
  return { code: status, message: `Call ${callId} to ${tool} ${state}. Do not repeat it.` };
}

/** The run, if it completed. */
export function completed<Output>(run: Run<Output>): Run<Output> {
  if (run.status === "completed") return run;
  const on = run.waitingOn.length > 0 ? ` on ${run.waitingOn.join(", ")}` : "";
  const failure = { code: run.status, message: `Run ${run.runId} is ${run.status}${on}.` };
  throw new ToolpostError(run.error ?? failure, { run });
}
