// What the directory is told of a job: its session, its calls that wait, its history and its usage.

import { failureOf } from "../../api/errors.ts";
import type { Decision, Session } from "../../api/types.ts";
import type { JobState } from "../../calls/job.ts";
import { type CallRecord, isWaiting, statusOfCall } from "../../calls/state.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { EntryDetail, HistoryRow } from "../../directory/history.ts";
import type { CallListing } from "../../directory/inbox.ts";
import { askDirectory, type ErasureCause, type JobRecord } from "../../directory/object.ts";
import { mergeTallies, type Tally, tallyOfCall, type UsageRow } from "../../directory/usage.ts";
import { fullModelName } from "../../models/models.ts";
import { directoryShard } from "../../objects/addresses.ts";
import { modelWorkOf } from "../../runs/spending.ts";
import { isAtRest, isRun, type RunState, viewRun } from "../../runs/state.ts";
import type { Env } from "../../util/env.ts";
import { digestOf } from "../../util/hash.ts";
import { dayOf, isoTime } from "../../util/time.ts";
import { weigh } from "../../util/weigh.ts";

const PREVIEW_CHARS = 120;

/** How much history keeps of an input's JSON, and of what was said with a decision. */
const EXCERPT_CHARS = 500;

/** How often a run reports while it works. One that rests sooner writes its record only once. */
export const REPORT_EVERY_MS = 20_000;

/** How many rows one request of an erasure is about. */
const ERASURE_ROWS = 500;

interface Reporter {
  env: Env;
  runtime: { catalog: Catalog };
}

/** Sends the job's present state. Safe to repeat. */
export async function report(
  { env, runtime, state }: Reporter & { state: JobState },
  place: PlaceInSession = {},
): Promise<void> {
  const { log, sessionId } = state.origin;
  const session = sessionId === undefined ? undefined : describeSession(state, place);
  const calls = [...state.calls.values()].filter((call) => call.hasWaited).map(listingOf);
  const record = recordOf(state, runtime.catalog);
  const isYoung = Date.now() - state.createdAt < REPORT_EVERY_MS / 2;
  if (isRun(state) && !isAtRest(state) && isYoung) record.usage = [];
  if (!session && record.history.length + record.usage.length === 0) return;
  await askDirectory(env, directoryShard(log), "update", { ...record, log, session, calls });
}

/** Tells the directory that these jobs of one log are about to be erased. Safe to repeat. */
export async function reportErasure(
  { env, runtime }: Reporter,
  states: Iterable<JobState>,
  cause: ErasureCause,
): Promise<void> {
  let batch = { cause, jobs: [] as JobRecord[], usedAt: 0 };
  let rows = 0;
  let shard = 0;
  for (const state of states) {
    const record = recordOf(state, runtime.catalog, { isDeleted: true });
    batch.jobs.push(record);
    batch.usedAt = Math.max(batch.usedAt, state.updatedAt);
    shard = directoryShard(state.origin.log);
    rows += record.history.length + record.usage.length;
    if (rows < ERASURE_ROWS) continue;
    await askDirectory(env, shard, "erase", batch);
    batch = { cause, jobs: [], usedAt: 0 };
    rows = 0;
  }
  if (rows > 0) await askDirectory(env, shard, "erase", batch);
}

// Sessions and the inbox

export interface PlaceInSession {
  isFirstRun?: boolean;
  isLatestRun?: boolean;
}

/** The session, as far as this job tells of it. */
export function describeSession(state: JobState, place: PlaceInSession): Session {
  const session = {
    sessionId: state.origin.sessionId as string,
    owner: state.origin.owner.id,
    tenant: state.origin.owner.tenant,
    title: place.isFirstRun && isRun(state) ? titleOf(state) : undefined,
    createdAt: isoTime(state.createdAt),
    updatedAt: isoTime(state.updatedAt),
  };
  if (!place.isLatestRun || !isRun(state)) return session;
  const { agent, runId, status } = viewRun(state);
  return { ...session, agent, runId, status, preview: previewOf(state) };
}

/** Of a session whose first run this is. */
export function titleOf(run: RunState): string {
  return previewOf(run).replace(/\s+/g, " ").trim();
}

function previewOf({ input }: RunState): string {
  const text = typeof input === "string" ? input : input.find((part) => part.type === "text")?.text;
  return startOf(text ?? "", PREVIEW_CHARS);
}

function listingOf(call: CallRecord): CallListing {
  const { callId: id, tool, createdAt: at } = call;
  const status = isWaiting(call) ? call.phase : undefined;
  return { id, status, at, tool, size: status ? weigh(call.input) : 0 };
}

// History and usage

function recordOf(state: JobState, catalog: Catalog, { isDeleted = false } = {}): JobRecord {
  const { listed = [], other = [] } = Object.groupBy(
    state.calls.values().filter((call) => !isRepeat(call)),
    (call) => (isListed(call, state, catalog) ? "listed" : "other"),
  );
  const ended = other.filter((call) => call.outcome);
  return {
    owner: state.origin.owner.id,
    tenant: state.origin.owner.tenant,
    history: listed.map((call) => entryOf(call, state, isDeleted)),
    usage: usageRowsOf(state, ended),
  };
}

/** It was answered with the call that it repeats, and is no call of its own. */
export function isRepeat(call: CallRecord): boolean {
  const { outcome } = call;
  return !wasAdmitted(call) && outcome?.status === "error" && outcome.error.callId !== undefined;
}

function wasAdmitted({ hasWaited, attempts }: CallRecord): boolean {
  return hasWaited || attempts > 0;
}

/** It has waited, or is a change that was attempted or that was stopped with a valid input. */
function isListed(call: CallRecord, { agent = "" }: JobState, catalog: Catalog): boolean {
  if (wasAdmitted(call)) return true;
  if (!call.outcome || !call.claimed) return false;
  const tool = catalog.agents.get(agent)?.tools.get(call.tool) ?? catalog.find(call.tool);
  return tool !== undefined && tool.effect !== "read";
}

function entryOf(call: CallRecord, state: JobState, isDeleted: boolean): HistoryRow {
  const { callId: id, createdAt: at, tool, outcome } = call;
  const { owner, sessionId, runId, trace } = state.origin;
  const isOthers = ({ by }: Decision): boolean => by !== owner.id;
  const keepsInput = isDeleted ? call.decisions?.some(isOthers) : wasAdmitted(call);
  const failure = outcome ? failureOf(outcome) : call.whyUnknown;
  const detail: EntryDetail = {
    sessionId,
    runId,
    agent: state.agent,
    traceId: trace.traceId,
    endedAt: outcome && isoTime(call.changedAt),
    error: failure ? { code: failure.code } : undefined,
    decisions: call.decisions?.map((one) => excerptOf(one, !isDeleted || isOthers(one))),
    input: keepsInput ? startOf(JSON.stringify(call.input) ?? "", EXCERPT_CHARS) : undefined,
  };
  const row = { at, id, tool, status: statusOfCall(call), ms: durationOf(call) };
  return { ...row, changed: state.updatedAt, json: JSON.stringify(detail) };
}

function excerptOf(
  decision: Decision,
  keepsWords: boolean,
): NonNullable<EntryDetail["decisions"]>[0] {
  const { action, by, at, reason, comment, originalInput } = decision;
  const words = (text?: string): string | undefined =>
    keepsWords && text ? startOf(text, EXCERPT_CHARS) : undefined;
  const edited = originalInput === undefined ? undefined : true;
  return { action, by, at, reason: words(reason), comment: words(comment), edited };
}

/** From its start to its answer. Nothing for one that never ran, or whose answer was lost. */
function durationOf({ outcome, startedAt, changedAt, whyUnknown }: CallRecord): number | null {
  return outcome && startedAt !== undefined && !whyUnknown ? changedAt - startedAt : null;
}

/** A row for each day. `calls` are those that history does not count. */
function usageRowsOf(state: JobState, calls: CallRecord[]): UsageRow[] {
  const spent: [at: number, Tally][] = calls.map((call) => [
    call.createdAt,
    tallyOfCall(call.tool, statusOfCall(call), durationOf(call)),
  ]);
  if (isRun(state)) {
    const { agent } = state;
    const used = new Set<string>();
    spent.push([state.createdAt, { agent, runs: 1 }]);
    for (const { at, usage, usd, ...work } of modelWorkOf(state)) {
      const model = fullModelName(work.model);
      spent.push([at, { agent, model, ...usage, usd, runs: Number(!used.has(model)) }]);
      used.add(model);
    }
  }
  if (spent.length === 0) return [];
  const id = usageIdOf(state);
  const days = Map.groupBy(
    spent.sort(([a], [b]) => a - b),
    ([at]) => dayOf(at),
  );
  return Array.from(days.values(), (day) => ({
    id,
    at: day[0]?.[0] as number,
    changed: state.updatedAt,
    tallies: mergeTallies(day.map(([, tally]) => tally)),
  }));
}

/** It has the job's time, since a deleted session's name and its runs' IDs may be used again. */
export function usageIdOf({ origin, calls, createdAt }: JobState): string {
  return digestOf([origin.log, origin.runId ?? calls.keys().next().value, createdAt]);
}

function startOf(text: string, chars: number): string {
  return text.slice(0, chars).toWellFormed();
}
