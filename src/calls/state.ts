// A logged call: its events, which are stored, and the state that they add up to.

import type { Limits } from "../api/limits.ts";
import type {
  Call,
  CallDetail,
  CallStatus,
  Decision,
  Effect,
  Evidence,
  Failure,
  Json,
  JsonObject,
} from "../api/types.ts";
import { isWaitingStatus, type WaitingStatus } from "../api/waiting.ts";
import type { Caller } from "../auth/grants.ts";
import type { Trace } from "../telemetry/trace.ts";
import { isoTime } from "../util/time.ts";
import type { Outcome } from "./outcome.ts";
import { asUnknown } from "./pipeline.ts";

/** A large output has rows of its own. `aside` says where it is, and where a model's shorter form is. */
export type StoredOutcome = Outcome & { aside?: { output: number; shown: number } };

/** An event as it is stored, with its time. */
export type Stamped<Event> = Event & { at: number };

/** `call.held` begins the wait for approval. */
export type CallEvent = { callId: string } & (
  | { type: "call.held"; expiresAt: number }
  | ({ type: "call.claimed" } & Claimed)
  | {
      type: "call.decided";
      action: Decision["action"];
      by: string;
      reason?: string;
      input?: unknown;
    }
  /** The intent: stored before each attempt at a change. */
  | { type: "call.started"; effect: Effect }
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
  context?: Json;
  meta?: JsonObject;
}

export interface CallSpec {
  callId: string;
  tool: string;
  /** The tool's digest when the call was made. */
  digest: string;
  input: unknown;
  /** A read that the Worker has already passed through its hooks, and found to need approval. */
  needsApproval?: boolean;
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
    if (isWaiting(call)) call.hasWaited = true;
  };
  if ("outcome" in event && event.source) {
    const report = { source: event.source, status: event.outcome.status, at: isoTime(at) };
    call.evidence = [...(call.evidence ?? []), report];
  }
  switch (event.type) {
    case "call.held":
      call.expiresAt = event.expiresAt;
      enter("pending");
      break;
    case "call.decided": {
      const { action, by, reason, input } = event;
      const originalInput = input === undefined ? undefined : call.input;
      call.decisions = [
        ...(call.decisions ?? []),
        { action, by, at: isoTime(at), reason, originalInput },
      ];
      if (input !== undefined) call.input = input;
      if (action === "approve") enter("approved");
      break;
    }
    case "call.started":
      call.effect = event.effect;
      call.attempts++;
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

type HaltingEvent = CallEvent & { type: "call.held" | "call.unknown" | "call.ended" };

/** Whether this is an event after which a call waits or has ended. */
export function haltsCall(event: { type: string }): event is HaltingEvent {
  return event.type === "call.held" || event.type === "call.unknown" || event.type === "call.ended";
}

export function holdEvent(callId: string, { approvalMs }: Limits): CallEvent {
  return { type: "call.held", callId, expiresAt: Date.now() + approvalMs };
}

/** The event that stops a call early. A change that was already under way is `unknown`. */
export function stopEvent({ callId, attempts }: CallRecord, error: Failure): CallEvent {
  return attempts > 0
    ? { type: "call.unknown", callId, error: asUnknown(error) }
    : { type: "call.ended", callId, outcome: { status: "error", error } };
}

/** The first evidence settles an `unknown` call. Any later is only recorded. */
export function evidenceEvent(
  call: CallRecord,
  outcome: Outcome,
  source: Evidence["source"],
): CallEvent {
  const type = call.phase === "ended" ? "call.evidence" : "call.ended";
  return { type, callId: call.callId, outcome, source };
}

export function viewCall(call: CallRecord, { sessionId, runId, trace }: Origin): Call {
  const { callId, tool } = call;
  const ids = { sessionId, runId, traceId: trace.traceId };
  if (!call.outcome) {
    return { callId, tool, status: statusOfCall(call), error: call.whyUnknown, ...ids };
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
    expiresAt: call.expiresAt === undefined ? undefined : isoTime(call.expiresAt),
    decision: call.decisions?.at(-1),
    decisions: call.decisions,
    evidence: call.evidence,
  };
}
