// A job is a run or a direct call, kept in a log. This is all that the code which makes its calls
// knows of it. `sessions/jobs/job.ts` has the class behind the interface.

import type { Failure, Progress } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import { type CatalogTool, compileTool } from "../catalog/compile-tool.ts";
import { service } from "../catalog/service.ts";
import { childSpan } from "../telemetry/trace.ts";
import type { Env } from "../util/env.ts";
import { canonicalJson } from "../util/json.ts";
import { type CallRuntime, type Invocation, newInvocation } from "./invocation.ts";
import {
  applyCallEvent,
  type CallEvent,
  type CallRecord,
  type CallSpec,
  isRunning,
  newCall,
  type Origin,
  type Stamped,
  type Work,
} from "./state.ts";

/** What the events of any job add up to. A run's state adds to it. */
export interface JobState {
  origin: Origin;
  /** The agent, if the job is a run. */
  agent?: string;
  createdAt: number;
  updatedAt: number;
  calls: Map<string, CallRecord>;
  /** The calls that have not ended. */
  open: Set<CallRecord>;
}

export interface Job {
  readonly state: JobState;
  readonly env: Env;
  readonly runtime: CallRuntime;
  readonly slice: Slice;
  /** All that was due before this time had been done when the job was loaded. */
  readonly doneUntil: number;
  /** Fires when the job's run ends or its direct call is cancelled. */
  readonly signal: AbortSignal;
  /**
   * Stores events in one commit, applies them, and starts whatever work and deliveries they call for.
   * Throws if they could not be stored.
   */
  append(...events: CallEvent[]): void;
  /** Resolves when all that was appended is on disk. */
  flush(): Promise<void>;
  /** Resolves at the job's next change. */
  changed(): Promise<void>;
  /**
   * The owner as it is now, or nothing if it is gone or has lost the grant for this work. If that
   * cannot be found out, the slice ends and the answer is `later`.
   */
  recheckOwner(): Promise<Caller | undefined | "later">;
  /** After this, each change needs approval. Infinity for an owner who can be checked again. */
  trustedUntil(): number;
  /** What `recheckOwner` asks for. A child run needs only what the work above it needs. */
  grantsNeeded(): Work;
  /** Keeps the job in memory until `work` ends, so that a late result can still be appended. */
  keepUntil(work: Promise<unknown>): void;
  reportProgress(call: CallRecord, update: Progress): void;
}

export const OWNER_GONE: Failure = {
  code: "binding_changed",
  message: "The caller who began this work is gone or has lost the grant for it.",
};

/** Each update of progress that is stored is a billed row, so they are few. */
const STORED_PROGRESS_PAUSE_MS = 1000;
const MAX_STORED_PROGRESS = 1000;

/** With the retries of those in flight, this stays under the free plan's 50 subrequests. */
export const SLICE_STEPS = 24;

/** Well inside the 15 minutes that the platform gives an alarm. */
const SLICE_MS = 5 * 60 * 1000;

/**
 * How many model requests and tool attempts one request or alarm may still begin. When they are
 * spent, the next alarm carries the job on with a new slice.
 */
export class Slice {
  readonly #endsAt = Date.now() + SLICE_MS;
  #steps = SLICE_STEPS;
  /** Set on a slice that only stands for a pause: nothing may begin until then. */
  readonly pausedUntil: number | undefined;

  constructor(pausedUntil?: number) {
    this.pausedUntil = pausedUntil;
  }

  hasRoom(): boolean {
    return this.pausedUntil === undefined && this.#steps > 0 && Date.now() < this.#endsAt;
  }

  spend(): void {
    this.#steps--;
  }
}

export function newJobState(origin: Origin, at: number): JobState {
  return { origin, createdAt: at, updatedAt: at, calls: new Map(), open: new Set() };
}

export function addCall(state: JobState, spec: CallSpec, at: number): void {
  const call = newCall(spec, at);
  state.calls.set(call.callId, call);
  state.open.add(call);
}

/** Applies an event to the call that it is about. Returns whether that call's phase changed. */
export function updateCall(state: JobState, event: Stamped<CallEvent>): boolean {
  const call = state.calls.get(event.callId) as CallRecord;
  const { phase } = call;
  applyCallEvent(call, event, event.at);
  if (call.phase === "ended") state.open.delete(call);
  return call.phase !== phase;
}

/** The tool of this name that is deployed now, which may differ from the one that the call is bound to. */
export function toolOf(
  { runtime: { catalog }, state }: Pick<Job, "runtime" | "state">,
  call: CallRecord,
): CatalogTool | undefined {
  if (state.agent === undefined) return catalog.find(call.tool);
  return catalog.agents.get(state.agent)?.tools.get(call.tool) ?? catalog.find(call.tool);
}

/** A stored call, ready to be made with today's code. Nothing if its tool is gone or has changed. */
export function invocationOf(job: Job, call: CallRecord, caller?: Caller): Invocation | undefined {
  const { agent } = job.state;
  const isOffered =
    agent === undefined || job.runtime.catalog.agents.get(agent)?.tools.has(call.tool);
  const tool = isOffered ? toolOf(job, call) : undefined;
  return tool?.digest() === call.digest ? invocationWith(job, call, tool, caller) : undefined;
}

export function invocationWith(
  job: Job,
  call: CallRecord,
  tool: CatalogTool,
  caller = job.state.origin.owner,
): Invocation {
  const { runtime, env, state } = job;
  const { callId, input } = call;
  const { sessionId, runId, context, meta } = state.origin;
  const isRun = state.agent !== undefined;
  const agent = runtime.catalog.agents.get(state.agent ?? "");
  const trace = isRun ? childSpan(state.origin.trace, callId) : state.origin.trace;
  return newInvocation(
    runtime,
    { caller, env, trace, apiUrl: () => state.origin.apiUrl },
    {
      tool,
      input,
      agentHooks: agent?.definition.hooks,
      cancel: job,
      isLogged: true,
      callId,
      sessionId,
      runId,
      context,
      meta,
      progress: (update) => job.reportProgress(call, update),
      progressPauseMs: isRun ? STORED_PROGRESS_PAUSE_MS : undefined,
    },
  );
}

/** The event for an update of progress, if it is one to store. A direct call's caller hears it live. */
export function progressEvents(
  { agent }: JobState,
  call: CallRecord,
  update: Progress,
): CallEvent[] {
  const isFollowed = call.phase === "deferred" || (agent !== undefined && isRunning(call));
  const isNews =
    Number.isFinite(update.progress) &&
    canonicalJson(update) !== canonicalJson(call.progress ?? null);
  if (!isFollowed || !isNews || (call.updates ?? 0) >= MAX_STORED_PROGRESS) return [];
  return [{ type: "call.progress", callId: call.callId, ...update }];
}

/** Stands in for a tool that has changed or gone, so that the after hooks still see its outcome. */
export function withoutSchemas(job: Job, call: CallRecord): CatalogTool {
  const [serviceName = "", ...name] = call.tool.split(".");
  return compileTool({
    name: name.join("."),
    service:
      toolOf(job, call)?.definition.service ??
      job.runtime.catalog.services.get(serviceName) ??
      service(serviceName, {}),
    description: call.tool,
    effect: call.effect ?? (call.attempts > 0 ? "write" : "read"),
    run() {},
  });
}
