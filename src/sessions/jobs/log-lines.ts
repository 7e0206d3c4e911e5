// What the Worker's log says of a job.

import type { JobState } from "../../calls/job.ts";
import { type CallRecord, haltsCall, viewCall } from "../../calls/state.ts";
import { isRun, viewRun } from "../../runs/state.ts";
import { logCall, logException, logRun } from "../../telemetry/log.ts";
import type { Env } from "../../util/env.ts";
import type { JobEvent } from "./state.ts";

/** One line whenever a call or a run comes to wait or to its end. The event has been applied. */
export function logEvent(state: JobState, event: JobEvent): void {
  const caller = state.origin.owner.id;
  if (haltsCall(event)) {
    const call = state.calls.get(event.callId) as CallRecord;
    logCall(viewCall(call, state.origin), caller, call.startedAt ?? call.createdAt);
  } else if (isRun(state) && (event.type === "run.ended" || event.type === "run.waiting")) {
    logRun(viewRun(state), caller, state.createdAt);
  }
}

export function logFault({ state, env }: { state: JobState; env: Env }, error: unknown): void {
  const { sessionId, runId, trace } = state.origin;
  logException(error, env, { sessionId, runId, traceId: trace.traceId });
}
