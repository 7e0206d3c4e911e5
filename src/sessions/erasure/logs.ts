// Erasing in one log: a direct call that its owner deletes, or all that it holds of an owner.

import { ApiError } from "../../api/errors.ts";
import type { Erasure } from "../../api/types.ts";
import { decide } from "../../calls/decide.ts";
import type { JobState } from "../../calls/job.ts";
import { claimsOf } from "../../calls/repeats.ts";
import { type CallRecord, statusOfCall } from "../../calls/state.ts";
import type { ErasureCause } from "../../directory/object.ts";
import { noSuchCall } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import { isRun, type RunState } from "../../runs/state.ts";
import { childLogOf, eraseChildren } from "../children/messages.ts";
import type { LiveJob } from "../jobs/job.ts";
import { onlyCall } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { jobOfCall } from "../operations/calls.ts";
import { claimsFor } from "../operations/claims.ts";
import { cancel } from "../operations/runs.ts";
import { demandHeard, makeSureParentHeard } from "../operations/session.ts";
import { activeRun } from "../operations/start.ts";
import { JOB_RANGES } from "../storage/store.ts";

/** Direct calls that one request erases. */
const CALLS_PER_STEP = 200;

/** As under `retention`, the history entries go too. */
export const FOR_GOOD: ErasureCause = "expired";

export interface Discarded {
  sessions: number;
  calls: number;
  left: Erasure["left"];
  /** The log must be asked again. */
  hasMore?: boolean;
}

export const logErasureOperations = {
  /** Its history entry stays. Each check is made again after anything that waits. */
  async eraseCall(log: Log, callId: string): Promise<void> {
    const number = endedCall(log, callId);
    await log.sendWhatIsOwed([number]);
    const state = log.peek(endedCall(log, callId)) as JobState;
    demandHeard(log, [number]);
    await eraseChildren(log.env, [state]);
    endedCall(log, callId);
    const isAllOfSession = state.origin.sessionId !== undefined && holdsOneJob(log);
    await (isAllOfSession ? log.erase("deleted") : log.eraseJobs([number], "deleted"));
    await releaseClaims(log, [state]);
  },

  /**
   * Stops the log's work and erases it, with its history. A call that may have taken effect, and
   * has no outcome yet, is left with its session: it is all that stops a repeat. Safe to repeat.
   */
  async discard(
    log: Log,
    { name, isFirstRound }: { name: string; isFirstRound: boolean },
  ): Promise<Discarded> {
    const [latest] = log.latestJobs();
    // Its parent would hear that it was cancelled, and go on. So the parent is stopped first.
    if (isFirstRound && latest?.origin.parent && activeRun(log)) return sum([]);
    const children = await stopWork(log);
    const isSession = latest?.origin.sessionId !== undefined;
    const own = await (isSession ? discardSession(log) : discardCalls(log));
    // Erasing a log that seems empty frees its file, and takes any stale row out of the directory.
    if (!isFirstRound && !isSession && isEmpty(log)) await log.erase(FOR_GOOD, name);
    return sum([...children, own]);
  },
};

export const askDiscard = asker<Pick<typeof logErasureOperations, "discard">>("SESSIONS");

export function sum(parts: Discarded[]): Discarded {
  return {
    sessions: parts.reduce((count, { sessions }) => count + sessions, 0),
    calls: parts.reduce((count, { calls }) => count + calls, 0),
    left: parts.flatMap(({ left }) => left),
    hasMore: parts.some(({ hasMore }) => hasMore),
  };
}

/** The number of the call's job. Throws unless it is a direct call that has ended. */
function endedCall(log: Log, callId: string): number {
  const number = jobOfCall(log, callId);
  const state = log.current(number);
  const call = state?.calls.get(callId);
  if (!number || !state || !call) throw noSuchCall();
  const { runId } = state.origin;
  if (isRun(state)) {
    throw new ApiError("conflict", "The call is part of a run. Delete its session.", { runId });
  }
  if (call.outcome) return number;
  throw new ApiError("conflict", `The call is ${statusOfCall(call)}. Settle it first.`, { callId });
}

function holdsOneJob(log: Log): boolean {
  const [, second] = log.allJobs();
  return !second && !log.schedules.opening();
}

/** Gives what became of the child runs that were under way. */
async function stopWork(log: Log): Promise<Discarded[]> {
  const { store, schedules, queue, agenda } = log;
  for (const entry of schedules.entries()) store.commit(() => schedules.remove(entry));
  const numbers = [...queue.queued().reverse(), ...agenda.jobs().filter((job) => log.peek(job))];
  await Promise.all(numbers.map((number) => log.use(number, stop)));
  await log.idle();
  const children = unfinished(log).flatMap((state) =>
    [...state.open].filter((call) => call.agent).map((call) => childLogOf(state, call)),
  );
  const discarded = await Promise.all(
    children.map((child) =>
      askDiscard(log.env, child, "discard", { name: child, isFirstRound: false }),
    ),
  );
  await log.idle();
  return discarded;
}

/** A direct change that has begun is let finish, since a cancel would only make it `unknown`. */
async function stop(job: LiveJob): Promise<void> {
  const { state } = job;
  if (isRun(state)) return void cancel(job as LiveJob<RunState>);
  const call = onlyCall(state);
  if (call.attempts === 0 || call.agent) {
    await decide(job, call, state.origin.owner, { action: "cancel" });
  }
}

async function discardSession(log: Log): Promise<Discarded> {
  await makeSureParentHeard(log);
  const states = unfinished(log);
  const left = leftIn(states);
  if (left.length > 0 || log.latestJobs().length === 0) return { ...sum([]), left };
  // A run has begun meanwhile.
  if (activeRun(log)) return { ...sum([]), hasMore: true };
  await log.erase(FOR_GOOD);
  await releaseClaims(log, states);
  return { ...sum([]), sessions: 1 };
}

async function discardCalls(log: Log): Promise<Discarded> {
  const { store } = log;
  const states = unfinished(log);
  const left = leftIn(states);
  const isOpen = (job: number): boolean => !!log.agenda.entry(job) && !!log.peek(job)?.open.size;
  const ended: number[] = [];
  let job = store.jobAfter(JOB_RANGES.calls);
  for (; job !== undefined && ended.length < CALLS_PER_STEP; job = store.jobAfter(job)) {
    if (!isOpen(job)) ended.push(job);
  }
  await log.eraseJobs(ended, FOR_GOOD);
  await releaseClaims(log, states);
  return { sessions: 0, calls: ended.length, left, hasMore: job !== undefined };
}

/** A claim is of a call that was left in another log. */
function isEmpty(log: Log): boolean {
  return log.latestJobs().length === 0 && log.store.keysStartingWith("claim:").length === 0;
}

function unfinished(log: Log): JobState[] {
  return log.agenda.jobs().flatMap((job) => log.peek(job) ?? []);
}

function leftIn(states: JobState[]): Erasure["left"] {
  return states.flatMap(({ open, origin: { sessionId } }) =>
    Array.from(open, (call) => ({ callId: call.callId, sessionId, reason: whyLeft(call) })),
  );
}

function whyLeft(call: CallRecord): string {
  const status = statusOfCall(call);
  const advice = status === "unknown" ? "Resolve it" : "Wait for it to end";
  return `The call to ${call.tool} is ${status}, and may have taken effect. ${advice}, and erase again.`;
}

/** For jobs that were erased before their outbox was empty. */
function releaseClaims(log: Log, states: JobState[]): Promise<unknown> {
  const release = (state: JobState): Promise<void> => {
    const ended = [...state.calls.values()].filter(({ outcome }) => outcome);
    return claimsFor(log, state.origin).release(ended.flatMap((call) => claimsOf(state, call)));
  };
  return Promise.all(states.map(release));
}
