// The two kinds of job, a direct call and a run, as their stored events tell of them.

import type { Limits } from "../../api/limits.ts";
import { withoutTenant } from "../../auth/ids.ts";
import { addCall, type JobState, newJobState, updateCall } from "../../calls/job.ts";
import { INTERRUPTED } from "../../calls/pipeline.ts";
import {
  type CallRecord,
  type CallSpec,
  isRunning,
  type Origin,
  type Stamped,
  stopEvent,
} from "../../calls/state.ts";
import { JOB_BY_KEY, locateCall } from "../../objects/addresses.ts";
import {
  applyRunEvent,
  closingEvents,
  isAtRest,
  isRun,
  type RunStarted,
  type RunState,
  runStateOf,
  type StoredRunEvent,
} from "../../runs/state.ts";
import { weigh } from "../../util/weigh.ts";

/** Deltas of text that listeners may have seen before they are stored. */
export const MAX_UNSTORED_DELTAS = 1000;

/** Deploys interrupt healthy work, so it gets many tries. Work that never advances gets few. */
const MAX_RECOVERIES = 25;
const MAX_RECOVERIES_WITHOUT_PROGRESS = 6;

const PROGRESS: string[] = ["turn", "call.ended", "run.briefed"];

export interface CallOpened {
  type: "call.opened";
  origin: Origin;
  call: CallSpec;
  /** Of the tool and the input as it was sent. A reused key must come with the same. */
  fingerprint: string;
}

/** `key` finds the job again: it is made from a run's ID, or from an idempotency key. */
export type FirstEvent = (CallOpened | RunStarted) & { key: string };

/** A direct call's job has only the events of its call, and `recovered`. */
export type JobEvent = StoredRunEvent;

export function runKey(runId: string): string {
  return `run:${runId}`;
}

/** The rows of `keys` that point to a job. */
export function keysOf(first: FirstEvent): string[] {
  const isFoundByKey =
    first.type === "call.opened" && locateCall(first.call.callId).job === JOB_BY_KEY;
  return isFoundByKey ? [first.key, first.call.callId] : [first.key];
}

export type JobEvents = [Stamped<FirstEvent>, ...Stamped<JobEvent>[]];

export function stateOf([first, ...rest]: JobEvents): JobState {
  const { owner } = first.origin;
  // In format 1, a caller without a tenant could have an ID that now names one.
  if (owner.tenant === undefined) owner.id = withoutTenant(owner.id);
  if (first.type === "run.started") return runStateOf([first, ...rest]);
  const state = newJobState(first.origin, first.at);
  addCall(state, first.call, first.at);
  for (const event of rest) applyEvent(state, event);
  return state;
}

export function applyEvent(state: JobState, event: Stamped<JobEvent>): void {
  state.updatedAt = event.at;
  if (isRun(state)) applyRunEvent(state, event);
  else if ("callId" in event) updateCall(state, event);
}

/** The call of a job that is a direct call. */
export function onlyCall({ calls }: JobState): CallRecord {
  return calls.values().next().value as CallRecord;
}

/** Whether the job can go on by itself: it has neither ended nor come to wait. */
export function hasWorkLeft(state: JobState): boolean {
  return isRun(state) ? !isAtRest(state) : state.open.values().some(isRunning);
}

/** The most that a read may have taken and given, for it to be cheaper to make again than to store at once. */
const QUICK_READ_MS = 1000;
const SMALL_RESULT_BYTES = 16 * 1024;

/** Whether a crash is unlikely to lose the event, or recovery would cheaply repeat it. It can then share a later one's row. */
export function isCheapToLose(
  state: JobState,
  event: Stamped<JobEvent>,
  { concurrency }: Limits,
): boolean {
  // The run's end follows a last turn at once.
  if (event.type === "turn") return event.calls.length === 0 && state.open.size === 0;
  if (event.type !== "call.claimed" && event.type !== "call.ended") return false;
  const call = state.calls.get(event.callId);
  if (call?.phase !== "new" || call.hasWaited || call.claimed) return false;
  // Several claims must be released before they are taken again, so those must be remembered.
  if (event.type === "call.claimed") return event.fingerprints.length === 1;
  return (
    isRun(state) &&
    // Otherwise its place goes to another call, and crashes could undo a long turn again and again.
    state.open.size <= concurrency &&
    event.at - (event.startedAt ?? 0) < QUICK_READ_MS &&
    weigh(event) < SMALL_RESULT_BYTES
  );
}

/** What to store about a job that a crash cut off, before anything else is done with it. */
export function recoveryEvents(state: JobState, events: JobEvents): JobEvent[] {
  if (!hasWorkLeft(state)) return [];
  const running = [...state.open].filter(isRunning);
  const lostText: JobEvent[] =
    isRun(state) && wasStreaming(state) ? [{ type: "text.reset", skip: MAX_UNSTORED_DELTAS }] : [];

  const recoveriesFrom = (start: number): number =>
    events.slice(start).filter(({ type }) => type === "recovered").length;
  const progress = events.findLastIndex(({ type }) => PROGRESS.includes(type));
  const recoveries = recoveriesFrom(events.findLastIndex(({ type }) => type === "run.briefed") + 1);
  if (
    recoveries >= MAX_RECOVERIES ||
    recoveriesFrom(progress + 1) >= MAX_RECOVERIES_WITHOUT_PROGRESS
  ) {
    const message = `The work was interrupted ${recoveries + 1} times, and has been given up.`;
    const error = { code: "recovery_exhausted", message };
    return isRun(state)
      ? [...lostText, ...closingEvents(state, { status: "failed", error }, running)]
      : running.map((call) => stopEvent(call, error));
  }
  const lostWrites = running.filter((call) => call.effect === "write");
  return [
    { type: "recovered" },
    ...lostText,
    ...lostWrites.map((call) => stopEvent(call, INTERRUPTED)),
  ];
}

function wasStreaming({ steps, open, steering }: RunState): boolean {
  const last = steps.at(-1);
  const hasAnswered = last?.type === "turn" && last.calls.length === 0;
  return !hasAnswered && open.values().every((call) => steering.standIns.has(call));
}
