// What a job writes to the Worker's log.
import { viewCall } from "../calls/ledger.ts";
import type { CallRecord } from "../calls/record.ts";
import { logCall } from "../calls/unlogged.ts";
import type { JobEvent } from "../runs/events.ts";
import { isRunJob, type JobState, viewRun } from "../runs/state.ts";
import { logException, logLine } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";

/** One line whenever a call or a run comes to wait or to its end. */
export function logEvent(state: JobState, event: JobEvent): void {
  const caller = state.origin.owner.id;
  if (event.type === "call.ended" || event.type === "call.held" || event.type === "call.unknown") {
    const call = state.calls.get(event.callId) as CallRecord;
    logCall(viewCall(call, state.origin), caller, call.startedAt ?? call.createdAt);
  } else if ((event.type === "run.ended" || event.type === "run.waiting") && isRunJob(state)) {
    const { sessionId, runId, traceId, agent, status, error, usage } = viewRun(state);
    const ms = Date.now() - state.createdAt;
    logLine({
      event: "run",
      sessionId,
      runId,
      traceId,
      agent,
      status,
      code: error?.code,
      caller,
      ...usage,
      ms,
    });
  }
}

export function logFault(error: unknown, env: Env, { origin }: JobState): void {
  const { sessionId, runId, trace } = origin;
  logException(error, env, { sessionId, runId, traceId: trace.traceId });
}
