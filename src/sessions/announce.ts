// Tells the world outside a log about a job: the directory, and `onWaiting`. The job stays on the
// agenda until both have heard, which makes it happen at least once.

import type { Session } from "../api/types.ts";
import { detailCall } from "../calls/ledger.ts";
import { type CallRecord, isoTime, isWaiting } from "../calls/record.ts";
import type { JobEvent } from "../runs/events.ts";
import { isRunJob, type JobState, viewRun } from "../runs/state.ts";
import { copyJson } from "../util/json.ts";
import { within } from "../util/time.ts";
import { directoryShard } from "./addresses.ts";
import type { CallListing } from "./directory.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";
import { askDirectory } from "./rpc.ts";
import { SHELF } from "./store.ts";

const PREVIEW_CHARS = 120;

export function isNewsworthy({ calls, run, origin }: JobState, event: JobEvent): boolean {
  if (event.type === "run.waiting" || event.type === "run.ended") return true;
  if (!("callId" in event) || event.type === "call.announced" || event.type === "call.checked") {
    return false;
  }
  const endsInSession = !run && origin.sessionId !== undefined && event.type === "call.ended";
  return endsInSession || calls.get(event.callId)?.hasWaited === true;
}

export async function tellDirectory(log: Log, job: Job): Promise<void> {
  const { state } = job;
  const { origin } = state;
  const waited = [...state.calls.values()].filter((call) => call.hasWaited);
  const isLatestRun = job.number === log.store.lastJob(SHELF.runs);
  const session = origin.sessionId === undefined ? undefined : describeSession(state, isLatestRun);
  if (session || waited.length > 0) {
    const calls = waited.map((call) => listingOf(call, origin.owner.id));
    await askDirectory(log.env, directoryShard(origin.log), "update", {
      log: origin.log,
      session,
      calls,
    });
  }
}

export async function tellHook({ runtime, env }: Log, job: Job): Promise<void> {
  const { hooks, limits } = runtime;
  const { origin, open } = job.state;
  const faults: unknown[] = [];
  for (const call of open) {
    const { phase } = call;
    if ((phase !== "pending" && phase !== "unknown") || call.announced === phase) continue;
    try {
      await within(
        limits.toolTimeoutMs,
        hooks.onWaiting?.(copyJson(detailCall(call, origin)), env),
      );
      job.append({ type: "call.announced", callId: call.callId, phase });
    } catch (fault) {
      faults.push(fault);
    }
  }
  if (faults.length > 0) throw faults[0];
}

/** The session as far as this job tells of it. */
export function describeSession(state: JobState, isLatestRun: boolean): Session {
  const session = {
    sessionId: state.origin.sessionId as string,
    owner: state.origin.owner.id,
    createdAt: isoTime(state.createdAt),
    updatedAt: isoTime(state.updatedAt),
  };
  if (!isLatestRun || !isRunJob(state)) return session;
  const { agent, runId, status } = viewRun(state);
  const { input } = state.run;
  const text = typeof input === "string" ? input : input.find((part) => part.type === "text")?.text;
  return {
    ...session,
    agent,
    runId,
    status,
    preview: (text ?? "").slice(0, PREVIEW_CHARS).toWellFormed(),
  };
}

function listingOf(call: CallRecord, owner: string): CallListing {
  const { callId: id, tool, createdAt: at } = call;
  const status = isWaiting(call) ? (call.phase as "pending" | "unknown") : undefined;
  return { id, status, at, owner, tool, size: status ? JSON.stringify(call.input).length : 0 };
}
