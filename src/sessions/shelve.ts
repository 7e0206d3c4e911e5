// A job that nothing is working on: when it is next due, and what becomes of it once it never is.

import { ApiError } from "../api/errors.ts";
import { dueAt } from "../calls/advance.ts";
import { SESSION_EXPIRY } from "./agenda.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";
import { hasWorkLeft } from "./recovery.ts";
import { ledgerOf } from "./wiring.ts";

/** Infinity if only a person can move the job on. */
export function workDueAt(log: Log, job: Job): number {
  const soonest = job.slice.resumeAt ?? Date.now();
  if (hasWorkLeft(job.state)) return soonest;
  const ledger = ledgerOf(log, job);
  let due = Infinity;
  for (const call of job.state.open) due = Math.min(due, dueAt(ledger, call));
  return Math.max(due, soonest);
}

/** Part of a commit. The job is no longer `busy`: it waits for `due`, or is done with. */
export function shelve(log: Log, job: Job, due: number): void {
  const { retentionMs = Infinity } = log.runtime;
  const { origin, open, updatedAt } = job.state;
  const isInSession = origin.sessionId !== undefined;
  if (isInSession && retentionMs < Infinity) {
    schedule(log, SESSION_EXPIRY, Date.now() + retentionMs);
  }
  if (due < Infinity || open.size > 0) schedule(log, job.number, due);
  else finish(log, job, isInSession ? Infinity : updatedAt + retentionMs);
}

function finish(log: Log, job: Job, eraseAt: number): void {
  const { store, agenda } = log;
  const [first] = job.events;
  if (first.type === "call.opened" && first.repeatKey) store.unbind(first.repeatKey);
  if (eraseAt <= Date.now()) {
    store.deleteJob(job.number, first.key);
    job.fault = new ApiError("not_found", "The call was erased.");
  }
  if (job.fault || eraseAt === Infinity) agenda.remove(job.number);
  else schedule(log, job.number, eraseAt);
}

function schedule({ agenda }: Log, entry: number, due: number): void {
  agenda.set(entry, due, false);
  agenda.ringBy(due);
}
