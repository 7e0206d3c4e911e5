import { stopEvent } from "../calls/ledger.ts";
import { INTERRUPTED } from "../calls/pipeline.ts";
import { isRunning } from "../calls/record.ts";
import { endingEvents } from "../runs/ending.ts";
import type { JobEvent } from "../runs/events.ts";
import { isAtRest, isRunJob, type JobState } from "../runs/state.ts";
import { MAX_UNSTORED_DELTAS } from "./job.ts";

/** Deploys interrupt work that advances, so it gets many tries. Work that crashes the object does not. */
const MAX_STALLS = 6;
const MAX_RECOVERIES = 25;

export function hasWorkLeft(state: JobState): boolean {
  return isRunJob(state) ? !isAtRest(state) : state.open.values().some(isRunning);
}

/** What to record about a job that a crash cut off, before anything else is done with it. */
export function recoveryEvents(state: JobState): JobEvent[] {
  if (!hasWorkLeft(state)) return [];
  const running = [...state.open].filter(isRunning);
  const last = state.run?.steps.at(-1);
  const hasAnswered = last?.type === "turn" && last.calls.length === 0;
  const wasStreaming = state.run && state.open.size === 0 && !hasAnswered;
  const lostText: JobEvent[] = wasStreaming
    ? [{ type: "text.reset", skip: MAX_UNSTORED_DELTAS }]
    : [];

  if (state.stalls >= MAX_STALLS || state.recoveries >= MAX_RECOVERIES) {
    const message = `The work was interrupted ${state.recoveries + 1} times, and has been given up.`;
    const error = { code: "recovery_exhausted", message };
    return isRunJob(state)
      ? [...lostText, ...endingEvents(state, { status: "failed", error })]
      : running.map((call) => stopEvent(call, error));
  }
  const lostWrites = running.filter((call) => call.effect === "write");
  return [
    { type: "recovered" },
    ...lostText,
    ...lostWrites.map((call) => stopEvent(call, INTERRUPTED)),
  ];
}
