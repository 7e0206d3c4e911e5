// What a session's watchers see of a job's stored events.

import type { SessionEvent } from "../../api/types.ts";
import type { JobState } from "../../calls/job.ts";
import type { Stamped } from "../../calls/state.ts";
import { callEvents, publish } from "../../runs/feed.ts";
import { ifSmall, isRun, type RunState, viewRun } from "../../runs/state.ts";
import { applyEvent, type JobEvent } from "./state.ts";

/** For a job's first event, given the state that it alone makes. */
export function openingEvents(state: JobState): SessionEvent[] {
  if (!isRun(state)) return [];
  const run = viewRun(state);
  return [{ type: "run", runId: run.runId, run }, ...(state.isQueued ? [] : [inputEvent(state)])];
}

/** Applies a later event to `state`, which must not be the job's own. Text gives none. */
export function laterEvents(state: JobState, event: Stamped<JobEvent>): SessionEvent[] {
  applyEvent(state, event);
  if (!isRun(state)) return callEvents(event, state).flatMap(withoutContent);
  // A run's own stream ends with the run, but a call that it left open may be settled later.
  const events = "callId" in event ? callEvents(event, state) : publish(event, state);
  const runId = state.origin.runId as string;
  return [
    ...events.map((published) => ({ ...published, runId })),
    ...(event.type === "run.began" ? [inputEvent(state)] : []),
  ];
}

function inputEvent({ origin: { runId = "" }, input }: RunState): SessionEvent {
  return { type: "input", runId, messageId: runId, input: ifSmall(input) };
}

/** A direct call can be erased by itself, so the journal keeps only its status. */
function withoutContent(event: SessionEvent): SessionEvent[] {
  if (event.type !== "call") return [];
  const { callId, tool, status, sessionId, traceId } = event.call;
  return [{ type: "call", call: { callId, tool, status, sessionId, traceId } }];
}
