// A logged call: its events, which are stored, and the state that they add up to.
import type { CallStatus, Decision, Effect, Evidence, Failure } from "../api/types.ts";
import type { Outcome } from "./outcome.ts";

/** A large output stays out of memory. `aside` has the rows of it, and of what a model is shown. */
export type StoredOutcome = Outcome & { aside?: { output: number; shown: number } };

export type CallEvent = { callId: string } & (
  | { type: "call.held"; expiresAt: number }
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
  | { type: "call.ended"; outcome: StoredOutcome; source?: Evidence["source"]; startedAt?: number }
  /** A report that came after the call was settled. */
  | { type: "call.evidence"; outcome: StoredOutcome; source: Evidence["source"] }
  /** `reconcile` is about to be asked. */
  | { type: "call.checked" }
  /** `onWaiting` has heard of this phase. */
  | { type: "call.announced"; phase: "pending" | "unknown" }
);

export interface CallSpec {
  callId: string;
  tool: string;
  /** The tool's digest when the call was made. */
  digest: string;
  input: unknown;
}

export interface CallRecord extends CallSpec {
  phase: "new" | "pending" | "approved" | "started" | "unknown" | "ended";
  createdAt: number;
  startedAt?: number;
  /** When the phase began, or `reconcile` was last asked. */
  changedAt: number;
  /** Set from the first time that the call is `pending` or `unknown`. */
  hasWaited?: true;
  expiresAt?: number;
  effect?: Effect;
  attempts: number;
  checks: number;
  doubt?: Failure;
  outcome?: StoredOutcome;
  announced?: "pending" | "unknown";
  decisions?: Decision[];
  evidence?: Evidence[];
}

export function newCall({ callId, tool, digest, input }: CallSpec, at: number): CallRecord {
  return {
    callId,
    tool,
    digest,
    input,
    phase: "new",
    createdAt: at,
    changedAt: at,
    attempts: 0,
    checks: 0,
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
      call.doubt = event.error;
      enter("unknown");
      break;
    case "call.ended":
      call.outcome = event.outcome;
      call.startedAt ??= event.startedAt;
      enter("ended");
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

/** Waiting for a person or for evidence. */
export function isWaiting({ phase }: CallRecord): boolean {
  return phase === "pending" || phase === "unknown";
}

export function isRunning(call: CallRecord): boolean {
  return call.phase !== "ended" && !isWaiting(call);
}

export function statusOfCall({ phase, outcome }: CallRecord): CallStatus {
  return outcome?.status ?? (phase === "pending" || phase === "unknown" ? phase : "running");
}

export function isoTime(at: number): string {
  return new Date(at).toISOString();
}
