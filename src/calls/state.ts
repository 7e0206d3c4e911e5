// A logged call: its events, which are stored, and the state that they add up to.

import type {
  Call,
  CallDetail,
  CallStatus,
  Decision,
  Effect,
  Evidence,
  Failure,
  InputRequest,
  Json,
  JsonObject,
  Progress,
  Usage,
} from "../api/types.ts";
import { isWaitingStatus, type WaitingStatus } from "../api/waiting.ts";
import type { Caller } from "../auth/grants.ts";
import type { Approval } from "../catalog/tool.ts";
import type { Trace } from "../telemetry/trace.ts";
import { isoTime } from "../util/time.ts";
import type { Outcome } from "./outcome.ts";
import { asUnknown } from "./pipeline.ts";

/** A large output has rows of its own. `aside` says where it is, and where a model's shorter form is. */
export type StoredOutcome = Outcome & { aside?: { output: number; shown: number } };

/** An event as it is stored, with its time. */
export type Stamped<Event> = Event & { at: number };

/** A request to a call's `callbackUrl`, with its body in base64. */
export interface StoredRequest {
  url: string;
  headers: [string, string][];
  body: string;
}

export type CallEvent = { callId: string } /** Begins the wait for approval. */ & (
  | { type: "call.held"; expiresAt: number; approver?: "owner" }
  /** Nothing has happened, whatever was started, and the owner is asked for something. */
  | { type: "call.asked"; expiresAt: number; request: InputRequest }
  /** The owner has done it, so the call starts over. */
  | { type: "call.resumed" }
  /** The tool gave `later(state)`. With `expiresAt`, this begins the wait for its result. */
  | { type: "call.deferred"; state: Json; expiresAt?: number; stateChars?: number }
  /** It is `deferred` until a run of this agent ends. For a change, this is also the intent. */
  | { type: "call.delegated"; agent: string; effect: Effect }
  /** The call of this ID, somewhere under this one, has been let start a run. */
  | { type: "call.descended"; descendant: string }
  /** What the runs under it have used. */
  | { type: "call.used"; usage: Usage }
  /** A callback came before the state that it is read with. */
  | { type: "call.calledBack"; request: StoredRequest }
  /** The first of those has been read. With `retryAt`, that failed. */
  | { type: "call.callbackRead"; retryAt?: number }
  /** It is stopped by the event after this. The next says that its outside work has been told. */
  | { type: "call.cancelled" }
  | { type: "call.cancelTold" }
  | ({ type: "call.progress" } & Progress)
  | ({ type: "call.claimed" } & Claimed)
  | {
      type: "call.decided";
      action: Decision["action"];
      by: string;
      reason?: string;
      comment?: string;
      input?: unknown;
      replyId?: string;
    }
  /** The intent: stored before each attempt at a change, or at a call whose callbacks need `secret`. */
  | { type: "call.started"; effect: Effect; secret?: string }
  | { type: "call.unknown"; error: Failure }
  | {
      type: "call.ended";
      outcome: StoredOutcome;
      source?: Evidence["source"];
      startedAt?: number;
      /** It was turned down before it waited or began, so its input is not kept. */
      refused?: true;
    }
  /** The connection of a request that waited for this call was seen to close. */
  | { type: "call.left"; request: string }
  /** After that, its success reached a retry, or the group of calls named `to`. */
  | { type: "call.told"; to: string }
  /** A report that came after the call was settled. */
  | { type: "call.evidence"; outcome: StoredOutcome; source: Evidence["source"] }
  /** `reconcile` is about to be asked. */
  | { type: "call.checked" }
  /** `onWaiting` has heard of this phase. */
  | { type: "call.announced"; phase: WaitingStatus }
);

/** Who asked for a run or a direct call, and what they sent along. */
export interface Origin {
  /** The name of the log that holds the work. */
  log: string;
  owner: Caller;
  sessionId?: string;
  runId?: string;
  /** For a direct call with an idempotency key: whether that says "new on purpose", or only covers retries. */
  key?: "chosen" | "retries";
  /** The same for all direct calls of one batch. */
  batch?: string;
  position?: number;
  trace: Trace;
  /** Where the request that began the work found the HTTP API. */
  apiUrl?: string;
  /** How long that request vouches for an owner who cannot be checked again: see `auth/trust.ts`. */
  trustedUntil?: number;
  context?: Json;
  meta?: JsonObject;
  parent?: Parent;
}

/** What a caller's grants must allow for some work to go on. */
export interface Work {
  agent?: string;
  tools: string[];
}

/** What a child run knows of the calls above it. */
export interface Parent {
  callId: string;
  /** The topmost of those calls, and the work that it is part of. */
  root: string;
  work: Work;
  /** 1 under the root. */
  depth: number;
  /** Its share of what remained of its parent's `tokenBudget`. */
  tokenBudget?: number;
}

export interface CallSpec {
  callId: string;
  tool: string;
  /** The tool's digest when the call was made. */
  digest: string;
  input: unknown;
  /** A read that the Worker has already passed through its hooks, and found to need approval. */
  needsApproval?: Approval;
}

/** What a call has claimed under the rule on repeats, and for which version of its tool. */
export interface Claimed {
  fingerprints: string[];
  version: string;
}

export interface CallRecord extends CallSpec {
  /** Finer than the status that callers see, which calls the first three `running`. */
  phase: "new" | "approved" | "started" | WaitingStatus | "ended";
  createdAt: number;
  startedAt?: number;
  /** When the phase began, or `reconcile` was last asked. */
  changedAt: number;
  /** Stays set after the wait is over. */
  hasWaited?: true;
  expiresAt?: number;
  approver?: "owner";
  request?: InputRequest;
  /** Proves that a callback is for this call. */
  secret?: string;
  /** The latest that was given to `later`. */
  state?: Json;
  /** The size of all the states that polls and callbacks have given. */
  stateChars?: number;
  /** The agent that does its work. */
  agent?: string;
  descendants?: string[];
  usage?: Usage;
  earlyCallbacks?: { request: StoredRequest; reads: number; dueAt: number }[];
  /** When this copy of the job last asked `poll`. This is never stored. */
  polledAt?: number;
  cancel?: "owed" | "told";
  progress?: Progress;
  /** How many updates of progress have been stored. */
  updates?: number;
  effect?: Effect;
  /** Attempts at a change whose intent has been stored. */
  attempts: number;
  /** How often `reconcile` has been asked. */
  checks: number;
  /** Stays set after an `unknown` call is settled. */
  whyUnknown?: Failure;
  outcome?: StoredOutcome;
  claimed?: Claimed;
  goneRequests?: string[];
  toldTo?: string;
  /** Attempts that timed out or were cancelled, and are still running here. This is never stored. */
  attemptsUnderWay: number;
  announced?: WaitingStatus;
  decisions?: Decision[];
  /** Names the message to a run above this one that answered its question. */
  replyId?: string;
  evidence?: Evidence[];
}

export function newCall(
  { callId, tool, digest, input, needsApproval }: CallSpec,
  at: number,
): CallRecord {
  return {
    callId,
    tool,
    digest,
    input,
    needsApproval,
    phase: "new",
    createdAt: at,
    changedAt: at,
    attempts: 0,
    checks: 0,
    attemptsUnderWay: 0,
  };
}

export function applyCallEvent(call: CallRecord, event: CallEvent, at: number): void {
  const enter = (phase: CallRecord["phase"]): void => {
    call.phase = phase;
    call.changedAt = at;
    call.announced = undefined;
    if (isWaiting(call)) call.hasWaited = true;
  };
  if ("outcome" in event && event.source) {
    const report = { source: event.source, status: event.outcome.status, at: isoTime(at) };
    call.evidence = [...(call.evidence ?? []), report];
  }
  switch (event.type) {
    case "call.held":
      call.expiresAt = event.expiresAt;
      call.approver = event.approver;
      enter("pending");
      break;
    case "call.asked":
      call.expiresAt = event.expiresAt;
      call.request = event.request;
      call.attempts = 0;
      call.effect = call.secret = undefined;
      enter("input_required");
      break;
    case "call.resumed":
      enter(call.decisions?.some(({ action }) => action === "approve") ? "approved" : "new");
      break;
    case "call.deferred":
      call.state = event.state;
      call.stateChars = event.stateChars ?? call.stateChars;
      if (event.expiresAt === undefined) break;
      call.expiresAt = event.expiresAt;
      enter("deferred");
      break;
    case "call.delegated":
      call.agent = event.agent;
      call.effect = event.effect;
      call.attempts = event.effect === "read" ? 0 : 1;
      call.startedAt = at;
      call.expiresAt = undefined;
      enter("deferred");
      break;
    case "call.descended":
      call.descendants = [...(call.descendants ?? []), event.descendant];
      break;
    case "call.used":
      call.usage = event.usage;
      break;
    case "call.calledBack":
      call.earlyCallbacks = [
        ...(call.earlyCallbacks ?? []),
        { request: event.request, reads: 0, dueAt: 0 },
      ];
      break;
    case "call.callbackRead": {
      const [first, ...rest] = call.earlyCallbacks ?? [];
      if (first && event.retryAt)
        rest.push({ ...first, reads: first.reads + 1, dueAt: event.retryAt });
      call.earlyCallbacks = rest;
      break;
    }
    case "call.cancelled":
      call.cancel = "owed";
      break;
    case "call.cancelTold":
      call.cancel = "told";
      break;
    case "call.progress":
      call.progress = { progress: event.progress, total: event.total, message: event.message };
      call.updates = (call.updates ?? 0) + 1;
      break;
    case "call.decided": {
      const { action, by, reason, comment, input } = event;
      const originalInput = input === undefined ? undefined : call.input;
      call.decisions = [
        ...(call.decisions ?? []),
        { action, by, at: isoTime(at), reason, comment, originalInput },
      ];
      if (input !== undefined) call.input = input;
      call.replyId = event.replyId;
      if (action === "approve") enter("approved");
      break;
    }
    case "call.started":
      call.effect = event.effect;
      call.secret ??= event.secret;
      if (event.effect !== "read") call.attempts++;
      call.startedAt ??= at;
      enter("started");
      break;
    case "call.unknown":
      call.whyUnknown = event.error;
      enter("unknown");
      break;
    case "call.ended":
      call.outcome = event.outcome;
      call.startedAt ??= event.startedAt;
      if (event.refused) call.input = null;
      enter("ended");
      break;
    case "call.claimed":
      call.claimed = { fingerprints: event.fingerprints, version: event.version };
      break;
    case "call.left":
      call.goneRequests = [...(call.goneRequests ?? []), event.request];
      call.toldTo = undefined;
      break;
    case "call.told":
      call.toldTo = event.to;
      break;
    case "call.checked":
      call.checks++;
      call.changedAt = at;
      break;
    case "call.announced":
      call.announced = event.phase;
      break;
  }
}

export function statusOfCall({ phase, outcome }: CallRecord): CallStatus {
  return outcome?.status ?? (isWaitingStatus(phase) ? phase : "running");
}

export function isWaiting(call: CallRecord): call is CallRecord & { phase: WaitingStatus } {
  return isWaitingStatus(call.phase);
}

export function isRunning(call: CallRecord): boolean {
  return statusOfCall(call) === "running";
}

type HaltingEvent = CallEvent & {
  type:
    | "call.held"
    | "call.asked"
    | "call.deferred"
    | "call.delegated"
    | "call.unknown"
    | "call.ended";
};

/** Whether this is an event with which a call begins to wait, or ends. */
export function haltsCall(event: { type: string }): event is HaltingEvent {
  if (event.type === "call.deferred") return "expiresAt" in event;
  return ["call.held", "call.asked", "call.delegated", "call.unknown", "call.ended"].includes(
    event.type,
  );
}

/** The event that stops a call early. A change that was already under way is `unknown`. */
export function stopEvent({ callId, attempts }: CallRecord, error: Failure): CallEvent {
  return attempts > 0
    ? { type: "call.unknown", callId, error: asUnknown(error) }
    : { type: "call.ended", callId, outcome: { status: "error", error } };
}

/** Like `stopEvent`, but work that the call has begun outside is then told of it. */
export function cancelEvents(call: CallRecord, error: Failure): CallEvent[] {
  const stop = stopEvent(call, error);
  const mayHaveBegun = isRunning(call) || call.phase === "deferred";
  return mayHaveBegun ? [{ type: "call.cancelled", callId: call.callId }, stop] : [stop];
}

/** The first evidence settles a call that has begun. Any later is only recorded. */
export function evidenceEvent(
  call: CallRecord,
  outcome: Outcome,
  source: Evidence["source"],
): CallEvent {
  const type = call.phase === "ended" ? "call.evidence" : "call.ended";
  return { type, callId: call.callId, outcome, source };
}

/** A child run and its session are named by the call, so that no crash can start a second. */
export function childOf(callId: string): NonNullable<Call["child"]> {
  return { sessionId: callId, runId: callId };
}

export function viewCall(call: CallRecord, { sessionId, runId, trace }: Origin): Call {
  const { callId, tool } = call;
  const child = call.agent === undefined ? undefined : childOf(callId);
  const ids = { child, sessionId, runId, traceId: trace.traceId };
  if (!call.outcome) {
    const { phase, whyUnknown: error, progress } = call;
    const approver = phase === "pending" ? call.approver : undefined;
    const request = phase === "input_required" ? call.request : undefined;
    return { callId, tool, status: statusOfCall(call), error, approver, request, progress, ...ids };
  }
  const { aside, ...outcome } = call.outcome;
  return { callId, tool, ...outcome, ...ids };
}

export function detailCall(call: CallRecord, origin: Origin): CallDetail {
  return {
    ...viewCall(call, origin),
    input: call.input,
    owner: origin.owner.id,
    tenant: origin.owner.tenant,
    createdAt: isoTime(call.createdAt),
    updatedAt: isoTime(call.changedAt),
    expiresAt: call.expiresAt === undefined ? undefined : isoTime(call.expiresAt),
    decision: call.decisions?.at(-1),
    decisions: call.decisions,
    evidence: call.evidence,
  };
}
