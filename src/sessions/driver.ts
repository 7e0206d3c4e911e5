// Keeps one job moving. Two lanes run side by side, so that a slow `onWaiting` never holds up the
// work. While either is active the job is `busy` on the agenda, with the alarm as its watchdog.
import { advanceCalls, dueAt } from "../calls/advance.ts";
import { viewCall } from "../calls/ledger.ts";
import type { CallRecord } from "../calls/record.ts";
import { logCall } from "../calls/unlogged.ts";
import { advanceRun } from "../runs/loop.ts";
import { isAtRest, isRunJob, type JobEvent, type JobState, viewRun } from "../runs/state.ts";
import { runSpan, traced } from "../spans.ts";
import { logException, logLine } from "../telemetry.ts";
import { SESSION_EXPIRY } from "./agenda.ts";
import { announce, isNewsworthy } from "./announce.ts";
import type { Job } from "./job.ts";
import { createLane } from "./lane.ts";
import type { Log } from "./log.ts";
import { hasWorkLeft } from "./recovery.ts";
import { ledgerOf, runnerOf } from "./wiring.ts";

/** A run that is over sooner than this is listed once, when it ends. */
const LIST_RUNNING_AFTER_MS = 500;

export interface Driver {
  job: Job;
  /** Requests and late results that are using the job. */
  pins: number;
  isActive(): boolean;
  /** Commits a change to the job, and with it the promise that the alarm will see it through. */
  commit<T>(write: () => T): T;
  appended(events: JobEvent[]): void;
  work(): void;
  announce(): void;
}

export function createDriver(log: Log, job: Job, onIdle: () => void): Driver {
  const { store, agenda, runtime, env } = log;
  const { state } = job;
  const { sessionId, runId, trace } = state.origin;
  let busy = false;
  let announceAgainAt = Infinity;

  const announcing = createLane(
    log.ctx,
    () => announce(log, job),
    (error) => {
      if (error) logException(error, env, { sessionId, runId, traceId: trace.traceId });
      // Each wait is as long as all before it, so a hook that never works costs next to nothing.
      const wait = Math.max(Date.now() - state.updatedAt, runtime.limits.retryDelayMs * 4);
      announceAgainAt = error ? Date.now() + wait : Infinity;
      rest();
    },
  );
  const working = createLane(log.ctx, advance, (error) => (error ? fail(error) : rest()));
  const isActive = (): boolean => working.active || announcing.active;

  async function advance(): Promise<void> {
    if (!isRunJob(state)) return advanceCalls(ledgerOf(log, job));
    const runner = runnerOf(log, job, state);
    if (isAtRest(state)) return advanceRun(runner);
    const timer = setTimeout(announcing.start, LIST_RUNNING_AFTER_MS);
    const span = runSpan(state.run.agent, sessionId, runId as string);
    await traced(span, trace, () => advanceRun(runner)).finally(() => clearTimeout(timer));
  }

  /** This copy is given up. The job stays busy on the agenda, so it is recovered as after a crash. */
  function fail(error: unknown): void {
    if (!job.fault) logException(error, env, { sessionId, runId, traceId: trace.traceId });
    job.fault ??= error;
    job.cancel.abort();
    job.notify();
    onIdle();
  }

  function rest(): void {
    job.notify();
    if (isActive() || job.fault) return;
    try {
      store.commit(reschedule);
      busy = false;
      onIdle();
    } catch (error) {
      fail(error);
    }
  }

  function reschedule(): void {
    const now = Date.now();
    const { retentionMs = Infinity } = runtime;
    const ledger = ledgerOf(log, job);
    let due = hasWorkLeft(state) ? now : announceAgainAt;
    for (const call of state.open) due = Math.min(due, dueAt(ledger, call));
    const finished = due === Infinity && state.open.size === 0;

    if (finished && sessionId === undefined) due = state.updatedAt + retentionMs;
    if (finished && due <= now) store.deleteJob(job.number, job.events[0].keys);
    if (finished && (due <= now || due === Infinity)) agenda.remove(job.number);
    else schedule(job.number, due, false);
    if (sessionId !== undefined && runtime.retentionMs)
      schedule(SESSION_EXPIRY, now + retentionMs, false);
  }

  function schedule(entry: number, due: number, isBusy: boolean): void {
    agenda.set(entry, due, isBusy);
    agenda.ringBy(due);
  }

  return {
    job,
    pins: 0,
    isActive,
    work: working.start,
    announce: announcing.start,
    commit(write) {
      const due = Date.now() + runtime.limits.recoveryMs;
      const result = store.commit(() => {
        if (!busy) agenda.set(job.number, due, true);
        return write();
      });
      if (!busy) agenda.ringBy(due);
      busy = true;
      return result;
    },
    appended(events) {
      for (const event of events) logEvent(state, event);
      if (events.some((event) => event.type === "run.ended")) job.cancel.abort();
      if (events.some((event) => isNewsworthy(state, event))) announcing.start();
      working.start();
    },
  };
}

/** One line whenever a call or a run comes to wait or to its end. */
function logEvent(state: JobState, event: JobEvent): void {
  const caller = state.origin.owner.id;
  if (event.type === "call.ended" || event.type === "call.held" || event.type === "call.unknown") {
    const call = state.calls.get(event.callId) as CallRecord;
    logCall(viewCall(call, state.origin), caller, call.startedAt ?? call.createdAt);
  } else if ((event.type === "run.ended" || event.type === "run.waiting") && isRunJob(state)) {
    const { sessionId, runId, traceId, agent, status, error, usage } = viewRun(state);
    const ms = Date.now() - state.createdAt;
    logLine("run", {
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
