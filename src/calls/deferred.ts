// A call whose result comes later: its callback address, callbacks, polls, its timeout and a cancel.
// All that it needs between those is in its events.

import { ApiError } from "../api/errors.ts";
import type { Evidence, Failure, Json } from "../api/types.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { ToolContext } from "../catalog/context.ts";
import { DEFAULT_POLL_MS, type Deferred, Later } from "../catalog/deferred.ts";
import { CALLBACK_MARK } from "../telemetry/log.ts";
import { randomHex, sha256 } from "../util/hash.ts";
import { canonicalJson } from "../util/json.ts";
import { type Invocation, runToolCode, withToken } from "./invocation.ts";
import { invocationWith, type Job, toolOf } from "./job.ts";
import { answerOfFinding, conclude, problemOfOutput } from "./outcome.ts";
import { argsOf, type Begun } from "./pipeline.ts";
import {
  type CallRecord,
  evidenceEvent,
  isRunning,
  type StoredRequest,
  stopEvent,
} from "./state.ts";
import { stateWithToken, withMarks } from "./token-marks.ts";
import type { Answer } from "./user-code.ts";

/** Callbacks that are kept while `run` has not yet returned the state to read them with. */
const MAX_EARLY_CALLBACKS = 16;
const MAX_EARLY_READS = 6;

/** Every state is kept, and is loaded for each poll. A short one counts as the least. */
const MAX_STORED_STATES = { chars: 2_000_000, leastChars: 200 };

const TOO_MANY_STATES: Failure = {
  code: "too_large",
  message:
    "The call stopped waiting, because its tool gave later() too many different states. A state should hold only what finds the work again.",
};

export const NO_ADDRESS: Failure = {
  code: "misconfigured",
  message:
    "The call was not made, because its result would have no address to come to. No request began this work, so set the option publicUrl.",
};

/** A callback's JSON body; or the whole request, for a tool with `onCallback`. */
export type Callback = { output: unknown } | { request: StoredRequest };

export function apiUrlOf({ runtime, state }: Job): string | undefined {
  return runtime.apiUrl ?? state.origin.apiUrl;
}

/** Whether something must be on disk before `run`. An agent's run is started from the stored call. */
export function needsIntent(tool: CatalogTool): boolean {
  return takesCallbacks(tool) || (tool.effect !== "read" && !tool.definition.agent);
}

function takesCallbacks({ definition: { deferred, agent } }: CatalogTool): boolean {
  return deferred !== undefined && !agent;
}

export function hasNowhereToReport(job: Job, tool: CatalogTool): boolean {
  return takesCallbacks(tool) && !tool.definition.deferred?.poll && apiUrlOf(job) === undefined;
}

/** The same for every attempt at a call, once its intent has been stored with the secret. */
export function callbackFor(
  job: Job,
  call: CallRecord,
  { tool }: Invocation,
): { secret?: string; callbackUrl?: string } {
  if (!takesCallbacks(tool)) return {};
  const secret = call.secret ?? CALLBACK_MARK + randomHex(24);
  const apiUrl = apiUrlOf(job);
  return {
    secret,
    callbackUrl: apiUrl && `${apiUrl}/calls/${call.callId}/callback?secret=${secret}`,
  };
}

/** If the call was stopped or settled while `run` was at work, only the state is kept. */
export function startWaiting(
  job: Job,
  call: CallRecord,
  { tool, secrets }: Invocation,
  begun: Begun,
): void {
  const { callId } = call;
  const { agent, deferred, effect } = tool.definition;
  if (agent) {
    if (isRunning(call)) job.append({ type: "call.delegated", callId, agent: agent.name, effect });
    return;
  }
  const timeoutMs = deferred?.timeoutMs ?? job.runtime.limits.approvalMs;
  const wait = isRunning(call) && { expiresAt: Date.now() + timeoutMs };
  const state = withMarks(call, begun.state, secrets);
  job.append({ type: "call.deferred", callId, state, ...wait });
}

// While it waits

/** Polls fall on multiples of `pollMs`, so that one which learns nothing need store nothing. */
export function nextCheckAt(job: Job, call: CallRecord): number {
  const { changedAt, expiresAt = Infinity, polledAt = 0 } = call;
  const latest = Math.min(expiresAt, nextEarlyReadAt(call));
  const { poll, pollMs = DEFAULT_POLL_MS } = deferredOf(job, call) ?? {};
  if (!poll) return latest;
  const polls = Math.floor((Math.max(polledAt, job.doneUntil, changedAt) - changedAt) / pollMs);
  return Math.min(latest, changedAt + (polls + 1) * pollMs);
}

/** There is a last poll before the timeout. */
export async function check(job: Job, call: CallRecord): Promise<void> {
  if (nextEarlyReadAt(call) <= Date.now()) return readEarlyCallbacks(job, call);
  const deferred = deferredOf(job, call);
  if (deferred?.poll) {
    job.slice.spend();
    await inTurn(call, async () => {
      if (call.phase !== "deferred") return;
      await hear(job, call, "poll", (state, ctx) => deferred.poll?.(state, ctx));
    });
    call.polledAt = Date.now();
  }
  if (call.phase !== "deferred" || Date.now() < (call.expiresAt ?? Infinity)) return;
  const message = `No result came within ${(call.expiresAt as number) - call.changedAt} ms.`;
  job.append(stopEvent(call, { code: "timeout", message }));
}

/** Throws `not_found`, as for a call that does not exist, unless the secret is the call's. */
export function demandSecret({ secret: own }: CallRecord, secret: string): void {
  if (own === undefined || sha256(own) !== sha256(secret)) throw noSuchCallback();
}

export function noSuchCallback(): ApiError {
  return new ApiError("not_found", "There is no such callback address.");
}

/** Whether its callbacks are read by the tool's own code. */
export function readsCallbacks(job: Job, call: CallRecord): boolean {
  return deferredOf(job, call)?.onCallback !== undefined;
}

/** Throws an `ApiError` if the callback is of no use. The call then goes on waiting. */
export async function takeCallback(job: Job, call: CallRecord, callback: Callback): Promise<void> {
  if (!deferredOf(job, call) || "request" in callback !== readsCallbacks(job, call)) {
    throw new ApiError("binding_changed", `${call.tool} no longer takes this callback.`);
  }
  if ("request" in callback && isRunning(call)) return keepForLater(job, call, callback.request);
  await readEarlyCallbacks(job, call);
  await inTurn(call, () => readCallback(job, call, callback));
}

function keepForLater(job: Job, call: CallRecord, request: StoredRequest): void {
  if ((call.earlyCallbacks?.length ?? 0) >= MAX_EARLY_CALLBACKS) {
    const message = "Too many callbacks came before the tool had returned. Try again shortly.";
    throw new ApiError("rate_limited", message, { retryAfter: "5" });
  }
  job.append({ type: "call.calledBack", callId: call.callId, request });
}

export function nextEarlyReadAt({ earlyCallbacks }: CallRecord): number {
  return earlyCallbacks?.[0]?.dueAt ?? Infinity;
}

/** Their senders have been answered and will not try again, so one that fails is retried from here. */
export function readEarlyCallbacks(job: Job, call: CallRecord): Promise<void> {
  return inTurn(call, async () => {
    for (const { request, reads, dueAt } of call.earlyCallbacks ?? []) {
      if (dueAt > Date.now()) return;
      let retryAt: number | undefined;
      await readCallback(job, call, { request }).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        if (reads + 1 === MAX_EARLY_READS) return;
        retryAt = Date.now() + job.runtime.limits.reconcileDelayMs * 4 ** reads;
      });
      job.append({ type: "call.callbackRead", callId: call.callId, retryAt });
    }
  });
}

async function readCallback(job: Job, call: CallRecord, callback: Callback): Promise<void> {
  // One report is kept beside other evidence. Any further one is the sender's retry.
  if (call.evidence?.some(({ source }) => source === "callback")) return;
  const problem = await hear(job, call, "callback", (state, ctx) => {
    if ("output" in callback) return callback.output;
    const { url, headers, body } = callback.request;
    const request = new Request(url, {
      method: "POST",
      headers,
      body: Uint8Array.fromBase64(body),
    });
    return deferredOf(job, call)?.onCallback?.(request, state, ctx);
  });
  if (problem) throw new ApiError("invalid_request", `${problem} The call goes on waiting.`);
}

/** Stores what `ask` reports. Gives the reason if that is of no use. */
async function hear(
  job: Job,
  call: CallRecord,
  source: Evidence["source"],
  ask: (state: unknown, ctx: ToolContext) => unknown,
): Promise<string | undefined> {
  const invocation = invocationNow(job, call);
  if (!invocation) return `${call.tool} has been removed.`;
  const code = (ctx: ToolContext): unknown => ask(stateWithToken(call, ctx.token), ctx);
  const isToolsOwn = source === "poll" || readsCallbacks(job, call);
  const answer = await runToolCode(invocation, isToolsOwn ? withToken(invocation, code) : code);
  if ("noAnswer" in answer) return `It could not be read. ${answer.noAnswer.message}`;
  if (answer.refusal) {
    // A tool that a deploy has pointed at another server knows nothing of this work.
    const isSameTool = invocation.tool.digest() === call.digest;
    if (answer.request || answer.hadNoToken || !isSameTool) return answer.refusal.message;
  } else if (answer.value instanceof Later) {
    storeState(job, call, withMarks(call, answer.value.state, invocation.secrets));
    return undefined;
  } else if (source === "callback") {
    const problem = await problemOfOutput(invocation, answer.value);
    if (problem) return `${problem.message}.`;
  }
  await storeEvidence(job, call, invocation, answer, source);
  return undefined;
}

function storeState(job: Job, call: CallRecord, state: Json): void {
  const json = canonicalJson(state);
  if (call.outcome || json === canonicalJson(call.state ?? null)) return;
  const { chars, leastChars } = MAX_STORED_STATES;
  const stateChars = (call.stateChars ?? 0) + Math.max(json.length, leastChars);
  if (stateChars <= chars) {
    job.append({ type: "call.deferred", callId: call.callId, state, stateChars });
  } else if (call.phase === "deferred") {
    job.append(stopEvent(call, TOO_MANY_STATES));
  }
}

// After a cancel

export function owesCancel({ cancel, state }: CallRecord): boolean {
  return cancel === "owed" && state !== undefined;
}

/** Whether a cancelled change may be about to be settled, by its tool's `cancel` or by its child run. */
export function isStopping(job: Job, call: CallRecord): boolean {
  if (call.phase !== "unknown" || !call.cancel) return false;
  return call.agent !== undefined || (owesCancel(call) && !!deferredOf(job, call)?.cancel);
}

/** Rejects if the tool's `cancel` gave no answer or had no token, so that it is told again later. */
export async function tellCancel(job: Job, call: CallRecord): Promise<void> {
  const invocation = invocationNow(job, call);
  const { deferred } = invocation?.tool.definition ?? {};
  if (!invocation || !deferred?.cancel) return;
  const result = await runToolCode(
    invocation,
    withToken(invocation, (ctx) => deferred.cancel?.(stateWithToken(call, ctx.token), ctx)),
  );
  // Not for ever, since `retention` passes over a job that still owes this.
  if (Date.now() < call.changedAt + job.runtime.limits.approvalMs) {
    if ("noAnswer" in result) throw new Error(`deferred.cancel failed. ${result.noAnswer.message}`);
    if (result.refusal && (result.request || result.hadNoToken)) {
      throw new Error(`deferred.cancel has no token. ${result.refusal.message}`);
    }
  }
  const answer = "value" in result && answerOfFinding(result.value);
  if (answer && !call.outcome) await storeEvidence(job, call, invocation, answer, "cancel");
  job.append({ type: "call.cancelTold", callId: call.callId });
}

async function storeEvidence(
  job: Job,
  call: CallRecord,
  invocation: Invocation,
  answer: Answer,
  source: Evidence["source"],
): Promise<void> {
  const outcome = await conclude(invocation, await argsOf(invocation), answer);
  job.append(evidenceEvent(call, outcome, source));
}

function deferredOf(job: Job, call: CallRecord): Deferred | undefined {
  return toolOf(job, call)?.definition.deferred;
}

/** Work that has begun must still be heard of, so today's tool is used even if it has changed. */
function invocationNow(job: Job, call: CallRecord): Invocation | undefined {
  const tool = toolOf(job, call);
  return tool && invocationWith(job, call, tool);
}

const turns = new WeakMap<CallRecord, Promise<unknown>>();

/** One report at a time, so that each is read with the state that the last one left. */
function inTurn(call: CallRecord, work: () => Promise<void>): Promise<void> {
  const turn = Promise.resolve(turns.get(call)).then(work, work);
  turns.set(call, turn);
  return turn;
}
