// The user's `onEvent` hook. Its events are read off the job's stored ones, so each has the same ID
// and shows the same moment however late or often it is sent.

import type { CallRuntime } from "../../calls/invocation.ts";
import type { JobState } from "../../calls/job.ts";
import { unheardUntil } from "../../calls/repeats.ts";
import { type CallRecord, detailCall, haltsCall, isWaiting } from "../../calls/state.ts";
import type { WorkerEvent } from "../../catalog/hooks.ts";
import { isRun, viewRun } from "../../runs/state.ts";
import type { Env } from "../../util/env.ts";
import { digestOf } from "../../util/hash.ts";
import { copyJson } from "../../util/json.ts";
import { isoTime, within } from "../../util/time.ts";
import { isRepeat } from "./report.ts";
import { applyEvent, type JobEvent, type JobEvents, stateOf } from "./state.ts";

export interface EventSource {
  readonly state: JobState;
  readonly env: Env;
  readonly runtime: CallRuntime;
  readonly events: Readonly<JobEvents>;
  append(...events: JobEvent[]): void;
}

/** How many of its stored events each copy of a job has been through. */
const sent = new WeakMap<JobState, number>();

export function firesEvent(event: JobEvent): boolean {
  return haltsCall(event) || event.type === "call.decided" || event.type === "run.ended";
}

/** Fires those that have not been fired, in order. Rejects at the first that the hook fails on. */
export async function fireEvents(job: EventSource): Promise<void> {
  const { state, events, runtime } = job;
  const { hooks, limits } = runtime;
  if (!hooks.onEvent) return;
  const noted = notedIn(events);
  // Noting how far it got costs a row, which a job that has nothing more to come is spared.
  let mayComeBack = true;
  try {
    for (const [index, event] of eventsFrom(events, sent.get(state) ?? noted)) {
      await within(limits.toolTimeoutMs, hooks.onEvent(event, job.env));
      sent.set(state, index + 1);
    }
    mayComeBack = state.open.values().some(isWaiting) || hasUnheard(state);
  } finally {
    const count = sent.get(state) ?? 0;
    if (mayComeBack && count > noted) job.append({ type: "events.sent", count });
  }
}

/** For a job that is on the agenda. Only one that stays there for its claims can owe the hook nothing. */
export function mayOweEvents(events: Readonly<JobEvents>): boolean {
  return !hasUnheard(stateOf([...events])) || !eventsFrom(events, notedIn(events)).next().done;
}

function hasUnheard({ calls }: JobState): boolean {
  return calls.values().some((call) => unheardUntil(call) > Date.now());
}

function notedIn(events: Readonly<JobEvents>): number {
  return events.findLast((event) => event.type === "events.sent")?.count ?? 0;
}

/** Each with the index of the stored event that it comes from. */
function* eventsFrom(
  [first, ...rest]: Readonly<JobEvents>,
  from: number,
): Generator<[number, WorkerEvent]> {
  const state = stateOf([first]);
  const { log, owner } = state.origin;
  for (const [before, stored] of rest.entries()) {
    const index = before + 1;
    applyEvent(state, stored);
    const subject = index >= from && firesEvent(stored) && subjectOf(stored, state);
    if (!subject) continue;
    const id = `evt_${digestOf([log, first.key, first.at, index])}`;
    const about = { at: isoTime(stored.at), owner: owner.id, tenant: owner.tenant };
    yield [index, copyJson({ id, ...about, ...subject })];
  }
}

function subjectOf(event: JobEvent, state: JobState) {
  if (!("callId" in event))
    return isRun(state) && ({ type: "run.ended", run: viewRun(state) } as const);
  const call = state.calls.get(event.callId) as CallRecord;
  const type =
    event.type === "call.decided" || event.type === "call.ended" ? event.type : "call.waiting";
  return !isRepeat(call) && ({ type, call: detailCall(call, state.origin) } as const);
}
