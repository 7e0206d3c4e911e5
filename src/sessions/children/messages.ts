// What a call to an agent's tool and its child run tell each other. Both go through their outboxes,
// so each message arrives at least once, and is safe to repeat.

import { ApiError, UNFINISHED } from "../../api/errors.ts";
import type { Failure, Usage } from "../../api/types.ts";
import {
  invocationWith,
  type Job,
  type JobState,
  toolOf,
  withoutSchemas,
} from "../../calls/job.ts";
import { afterHooks, conclude } from "../../calls/outcome.ts";
import {
  type CallRecord,
  childOf,
  evidenceEvent,
  type Origin,
  type Parent,
} from "../../calls/state.ts";
import { locateCall, sessionLog } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import { tokenBudgetOf, tokensUsedBy } from "../../runs/model.ts";
import { isRun, type RunState, viewRun } from "../../runs/state.ts";
import { childSpan } from "../../telemetry/trace.ts";
import type { Env } from "../../util/env.ts";

const MAX_DEPTH = 5;
const MAX_DESCENDANTS = 50;

/** Changes that a failed child's report names. */
const MAX_NAMED = 20;

export interface ChildRequest {
  origin: Origin & { runId: string };
  agent: string;
  input: string;
  isCancelled: boolean;
}

/** A call to an agent's tool, and the topmost such call above it. */
export interface Descendant {
  descendant: string;
  root: string;
}

/** How a child run ended. */
export interface Report {
  output?: unknown;
  /** It changed nothing. */
  error?: Failure;
  /** It stopped after it had made changes. */
  outputError?: Failure;
  usage?: Usage;
}

/** `operations.ts` carries these out. */
export type ChildOperations = {
  countDescendant(log: never, asked: Descendant): Promise<boolean>;
  startChild(log: never, request: ChildRequest): Promise<void>;
  childEnded(log: never, news: { callId: string; report: Report }): Promise<void>;
};

const ask = asker<ChildOperations & { erase(log: never, none: undefined): void }>("SESSIONS");

export function childLogOf({ origin }: JobState, { callId }: CallRecord): string {
  return sessionLog(origin.owner.id, childOf(callId).sessionId);
}

/** Calls whose child this copy of their job has started. */
const started = new WeakSet<CallRecord>();

/** Whether the call's child must still be started, if it has not been, or cancelled. */
export function owesChild(call: CallRecord): boolean {
  const isOwed = (call.phase === "deferred" && !started.has(call)) || call.cancel === "owed";
  return call.agent !== undefined && isOwed && !hasReport(call);
}

function hasReport({ evidence = [] }: CallRecord): boolean {
  return evidence.some(({ source }) => source === "agent");
}

export async function tellChild(job: Job, call: CallRecord): Promise<void> {
  const isCancelled = call.cancel === "owed";
  const error = await startChild(job, call, isCancelled);
  if (error) await storeReport(job, call, { error });
  else if (isCancelled) job.append({ type: "call.cancelTold", callId: call.callId });
  else started.add(call);
}

/** Gives the reason if the child can never start. */
async function startChild(
  job: Job,
  call: CallRecord,
  isCancelled: boolean,
): Promise<Failure | undefined> {
  const { state, env, runtime } = job;
  const { callId, agent = "" } = call;
  const parent = asParent(job, call);
  if (parent.depth > MAX_DEPTH) return tooMany(`agents may be nested only ${MAX_DEPTH} deep`);
  const counted = { root: parent.root, descendant: callId };
  const isAllowed = state.origin.parent
    ? await ask(env, locateCall(parent.root).log, "countDescendant", counted)
    : countDescendant(job, counted);
  if (!isAllowed) {
    return tooMany(`one run may have only ${MAX_DESCENDANTS} others under it`);
  }

  const { owner, apiUrl, context, meta } = state.origin;
  const log = childLogOf(state, call);
  const trace = childSpan(
    isRun(state) ? childSpan(state.origin.trace, callId) : state.origin.trace,
    "child",
  );
  const trustedUntil = job.trustedUntil() < Infinity ? job.trustedUntil() : undefined;
  const origin = {
    log,
    owner,
    ...childOf(callId),
    trace,
    apiUrl,
    trustedUntil,
    context,
    meta,
    parent,
  };
  const { input } = call.input as { input: string };
  try {
    await ask(env, log, "startChild", { origin, agent, input, isCancelled });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.code === "deploying" && !runtime.catalog.agents.has(agent)) {
      return { code: "binding_changed", message: `The agent "${agent}" has been removed.` };
    }
    if (error.code === "conflict") return error.toJSON();
    throw error;
  }
}

/** Gives false if `job`, the topmost, has all the descendants that it may. */
export function countDescendant(job: Job, { root, descendant }: Descendant): boolean {
  const counted = [...job.state.calls.values()].flatMap((call) => call.descendants ?? []);
  if (counted.includes(descendant)) return true;
  if (counted.length >= MAX_DESCENDANTS) return false;
  job.append({ type: "call.descended", callId: root, descendant });
  return true;
}

function tooMany(reason: string): Failure {
  const message = `The agent was not started, because ${reason}. Agents may be calling each other in a circle.`;
  return { code: "too_many_agents", message };
}

function asParent(job: Job, { callId }: CallRecord): Parent {
  const { state } = job;
  const { root = callId, depth = 0 } = state.origin.parent ?? {};
  const parent = { callId, root, depth: depth + 1, work: job.grantsNeeded() };
  if (!isRun(state)) return parent;
  const left =
    tokenBudgetOf(state, job.runtime.catalog.agents.get(state.agent)) - tokensUsedBy(state);
  if (left === Infinity) return parent;
  // Children that run side by side must not each spend all that is left.
  const children = [...state.open].filter((call) => toolOf(job, call)?.definition.agent);
  return { ...parent, tokenBudget: Math.max(0, Math.floor(left / (children.length || 1))) };
}

/** A child reports once it has ended and none of its calls is `unknown`, so that the report is sure. */
export function isReportDue(state: JobState): state is RunState {
  return !!state.origin.parent && isRun(state) && !!state.ending && state.open.size === 0;
}

export async function tellParent({ state, env }: Pick<Job, "state" | "env">): Promise<void> {
  if (!isReportDue(state)) return;
  const { callId } = state.origin.parent as Parent;
  await ask(env, locateCall(callId).log, "childEnded", { callId, report: reportOf(state) });
}

function reportOf(run: RunState): Report {
  const { status, output, text, usage, error } = viewRun(run);
  if (status === "completed") return { output: output === undefined ? text : output, usage };
  const changes = [...run.calls.values()]
    .filter(({ attempts, outcome }) => attempts > 0 && outcome?.status === "ok")
    .map(({ tool, callId }) => `${tool} (${callId})`);
  const how = error ? `failed (${error.code}): ${error.message}` : "was cancelled.";
  const stopped = `The agent "${run.agent}" ${how}`;
  if (changes.length === 0)
    return { error: { code: "cancelled", ...error, message: stopped }, usage };
  const more = changes.length > MAX_NAMED ? `, and ${changes.length - MAX_NAMED} more` : "";
  const named = changes.slice(0, MAX_NAMED).join(", ") + more;
  const message = `${stopped} Its task is unfinished, but these changes were made and must not be repeated: ${named}.`;
  return { outputError: { code: UNFINISHED, message }, usage };
}

export async function storeReport(job: Job, call: CallRecord, report: Report): Promise<void> {
  if (hasReport(call)) return;
  const { output, error, outputError, usage } = report;
  const invocation = invocationWith(job, call, withoutSchemas(job, call));
  const outcome = outputError
    ? await afterHooks(invocation, call.input, { status: "ok", outputError })
    : await conclude(invocation, call.input, error ? { refusal: error } : { value: output });
  if (hasReport(call)) return;
  const used = usage ? [{ type: "call.used", callId: call.callId, usage } as const] : [];
  job.append(...used, evidenceEvent(call, outcome, "agent"));
}

/** Deletes the sessions of these jobs' child runs, each of which first deletes its own. */
export async function eraseChildren(env: Env, jobs: Iterable<JobState>): Promise<void> {
  const logs = Iterator.from(jobs).flatMap((state) =>
    state.calls
      .values()
      .flatMap((call) => (call.agent === undefined ? [] : [childLogOf(state, call)])),
  );
  for (const log of logs.toArray()) {
    await ask(env, log, "erase", undefined).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === "not_found")) throw error;
    });
  }
}
