// `retention`. One entry of the agenda says when a log next has something to erase.

import type { JobState } from "../calls/job.ts";
import type { Log } from "./log.ts";
import { RETENTION_ENTRY } from "./storage/agenda.ts";
import { JOB_RANGES } from "./storage/store.ts";

/** Direct calls that one alarm looks at. */
const CALLS_PER_ALARM = 200;

/** Under steady traffic, calls are erased in batches this far apart at most, not one by one. */
const MAX_LAG_MS = 60 * 60 * 1000;

/** Erases what has been idle for long enough, and sets the entry for the next time. */
export async function applyRetention(log: Log): Promise<void> {
  const { store, agenda } = log;
  const { retentionMs } = log.runtime;
  const [latest] = log.latestJobs();
  let due = Infinity;
  if (latest && retentionMs) {
    const isSession = latest.origin.sessionId !== undefined;
    due = await (isSession ? expireSession : expireCalls)(log, retentionMs);
  }
  // A job that is still open sets the entry again when it ends.
  if (due < Infinity) store.commit(() => agenda.set(RETENTION_ENTRY, due));
  else if (agenda.entry(RETENTION_ENTRY)) store.commit(() => agenda.remove(RETENTION_ENTRY));
}

async function expireSession(log: Log, retentionMs: number): Promise<number> {
  if (log.agenda.jobs().length + log.schedules.entries().length > 0) return Infinity;
  // Any job may have changed last, since an old call can be settled late.
  for (const state of log.allJobs()) {
    const due = state.updatedAt + retentionMs;
    if (due > Date.now()) return due;
  }
  await log.erase("expired");
  return Infinity;
}

/** Oldest first, up to the first that is too young. */
async function expireCalls(log: Log, retentionMs: number): Promise<number> {
  const cutoff = Date.now() - retentionMs;
  let oldestKept = Infinity;
  const expired: number[] = [];
  let job = log.store.jobAfter(JOB_RANGES.calls);
  for (; job !== undefined; job = log.store.jobAfter(job)) {
    if (log.agenda.entry(job)) continue;
    const { createdAt, updatedAt } = log.peek(job) as JobState;
    if (updatedAt > cutoff)
      oldestKept = Math.min(oldestKept, createdAt > cutoff ? createdAt : updatedAt);
    else expired.push(job);
    if (createdAt > cutoff || expired.length === CALLS_PER_ALARM) break;
  }
  await log.eraseJobs(expired, "expired");
  if (expired.length === CALLS_PER_ALARM) return Date.now();
  return Math.max(oldestKept + retentionMs, Date.now() + Math.min(retentionMs / 10, MAX_LAG_MS));
}
