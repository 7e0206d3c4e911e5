import type { Limits } from "../api/limits.ts";
import type { Call, CallDetail, Evidence, Failure, Json, JsonObject } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Trace } from "../telemetry/trace.ts";
import type { Invocation } from "./invocation.ts";
import { doubtOf, type Outcome } from "./outcome.ts";
import { type CallEvent, type CallRecord, isoTime, statusOfCall } from "./record.ts";

/** Who asked for a run or a direct call, and what they sent along. */
export interface Origin {
  /** The name of the log that holds the work. */
  log: string;
  owner: Caller;
  sessionId?: string;
  runId?: string;
  trace: Trace;
  context?: Json;
  meta?: JsonObject;
}

/** What logged calls need from the log that holds them. */
export interface Ledger {
  limits: Limits;
  /** The calls that have not ended. */
  open: Set<CallRecord>;
  /** Stores events in one commit, then applies them. Throws if they could not be stored. */
  append(...events: CallEvent[]): void;
  /** Resolves when all that was appended is on disk. */
  durable(): Promise<void>;
  /** Resolves at the next change, or when `notify` is called. */
  changed(): Promise<void>;
  notify(): void;
  /** The call as today's code would make it, unless its tool is gone or has changed. */
  bind(call: CallRecord): Invocation | undefined;
  /**
   * The owner as of now, unless it is gone or has lost the grant for this work. If that cannot be
   * found out, the slice ends and the answer is `later`.
   */
  vouch(): Promise<Caller | undefined | "later">;
  /** Keeps the ledger usable until `work` ends, for results that come late. */
  hold(work: Promise<unknown>): void;
  /** What one invocation of the Worker may still do. */
  slice: { hasRoom(): boolean; spend(): void };
}

export const OWNER_GONE: Failure = {
  code: "binding_changed",
  message: "The caller who began this work is gone or has lost the grant for it.",
};

/** The event that makes a call wait for approval. */
export function holdEvent(callId: string, { approvalMs }: Limits): CallEvent {
  return { type: "call.held", callId, expiresAt: Date.now() + approvalMs };
}

/** The event that stops a call short. A change that was already under way is `unknown`. */
export function stopEvent({ callId, attempts }: CallRecord, error: Failure): CallEvent {
  return attempts > 0
    ? { type: "call.unknown", callId, error: doubtOf(error) }
    : { type: "call.ended", callId, outcome: { status: "error", error } };
}

/** The first report on an `unknown` call settles it. Later ones are only logged. */
export function reportEvent(
  call: CallRecord,
  outcome: Outcome,
  source: Evidence["source"],
): CallEvent {
  const type = call.phase === "ended" ? "call.evidence" : "call.ended";
  return { type, callId: call.callId, outcome, source };
}

export function viewCall(call: CallRecord, { sessionId, runId, trace }: Origin): Call {
  const { callId, tool, phase } = call;
  const ids = { sessionId, runId, traceId: trace.traceId };
  if (call.outcome) {
    const { aside, ...outcome } = call.outcome;
    return { callId, tool, ...outcome, ...ids };
  }
  if (phase === "unknown") return { callId, tool, status: phase, error: call.doubt, ...ids };
  return { callId, tool, status: statusOfCall(call), ...ids };
}

export function detailCall(call: CallRecord, origin: Origin): CallDetail {
  return {
    ...viewCall(call, origin),
    input: call.input,
    owner: origin.owner.id,
    createdAt: isoTime(call.createdAt),
    expiresAt: call.expiresAt === undefined ? undefined : isoTime(call.expiresAt),
    decision: call.decisions?.at(-1),
    decisions: call.decisions,
    evidence: call.evidence,
  };
}
