// The rule that no change is silently made twice, from whichever interface, session or run.
//
// Before a call may begin, it stores a claim on its fingerprint, in the one log of its owner that
// the fingerprint names. Claims form a queue, and say only where to look: the log of each earlier
// claimant is asked what became of that call. So a crash cannot leave a change unseen, and a
// claim never stops a call by itself.

import { ApiError } from "../api/errors.ts";
import type { CallStatus, Failure } from "../api/types.ts";
import { isWaitingStatus, type WaitingStatus } from "../api/waiting.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import { digestOf, sha256 } from "../util/hash.ts";
import { canonicalJson } from "../util/json.ts";
import { backoffMs, pause } from "../util/time.ts";
import { type Invocation, runToolCode } from "./invocation.ts";
import { invocationWith, type Job, type JobState, toolOf } from "./job.ts";
import { validate } from "./pipeline.ts";
import { type CallRecord, type Claimed, isRunning, isWaiting } from "./state.ts";
import { CANCELLED } from "./user-code.ts";

/** How long a change whose caller never heard of its success stops the next identical one. */
export const UNHEARD_MS = 10 * 60 * 1000;

/** How long a call waits for identical ones that are running. */
const MAX_WAIT_MS = 10 * 60 * 1000;

export interface Claim {
  fingerprint: string;
  callId: string;
  /** The same for the calls of one batch or run, which do not stop each other. */
  group: string;
  /** Its place in its batch. */
  position: number;
  sessionId?: string;
}

/** What a claimant has learnt of a call ahead of it. */
export interface Passed {
  /** Its claim can go. */
  ended?: string;
  /** It waits, and has changed nothing. Until it claims again, it concerns only its own session. */
  idle?: Pick<Claim, "callId" | "sessionId">;
}

/** An identical call, as its own log reports it. */
export interface Rival {
  status: CallStatus;
  /** An attempt at it has begun. */
  hasStarted: boolean;
  sessionId?: string;
  /** It succeeded after its caller had gone, and no other group has been told so. */
  isUnheard: boolean;
}

export interface Watching {
  group: string;
  until: "now" | "started" | "halted";
}

/** One owner's claims, and the logs of their claimants. */
export interface Claims {
  /** Stores a claim at the head of its queue, which makes every other claimant look at it. */
  hold(claim: Claim): Promise<void>;
  /** Stores a claim at the end of its queue. Gives the calls ahead of it, in the order to ask. */
  join(claim: Claim): Promise<string[]>;
  /** The same list, later. */
  ahead(claim: Claim, passed: Passed): Promise<string[]>;
  release(claims: Claim[]): Promise<void>;
  /** Waits a few seconds at most for the call to get as far as `until`. Nothing if it is gone. */
  watch(callId: string, asking: Watching): Promise<Rival | null>;
  /** Says whether the `already_made` that a group got about this call has reached its caller. */
  tell(callId: string, news: { group: string; isHeard: boolean }): Promise<void>;
  /** Resolves once the owner's calls from before this deploy have their claims. */
  ready(): Promise<void>;
}

/** A job whose calls take part in the rule. */
export interface ClaimingJob extends Job {
  readonly claims: Claims;
}

/** Claims the call's fingerprints. Gives the reason why it must not be made, if there is one. */
export async function findRepeat(
  job: ClaimingJob,
  call: CallRecord,
  invocation: Invocation,
  args: unknown,
): Promise<Failure | undefined> {
  const fingerprints = await fingerprintsOf(invocation, call.input, args);
  if (!fingerprints) {
    return { code: "blocked", message: "The tool's repeatKey failed, so the call was not made." };
  }
  if (!isRunning(call)) return CANCELLED;
  let hasPlaces = call.claimed !== undefined;
  await storeClaimed(job, call, { fingerprints, version: claimVersionOf(invocation.tool) });
  const claims = claimsOf(job.state, call);

  const deadline = Date.now() + MAX_WAIT_MS;
  for (let failures = 1; isRunning(call); failures++) {
    try {
      // Two calls would wait for each other unless both take their queues afresh, in one order.
      if (hasPlaces) await job.claims.release(claims.slice(1));
      hasPlaces = true;
      for (const claim of claims) {
        const repeat = await waitForTurn(job, call, invocation.tool, claim, deadline);
        if (repeat) return repeat;
      }
      return undefined;
    } catch (error) {
      // Another object is restarting or deploying. The call cannot be made until it has answered.
      if (!(error instanceof ApiError)) throw error;
      const message = `Whether the call repeats another could not be checked, so it was not made. ${error.message}`;
      if (error.code === "misconfigured") return { code: error.code, message };
      if (Date.now() > deadline) return { code: "internal", message };
      await pause(backoffMs(job.runtime.limits.retryDelayMs, failures), job.signal);
    }
  }
  return CANCELLED;
}

async function waitForTurn(
  { claims, state }: ClaimingJob,
  call: CallRecord,
  { effect, info }: CatalogTool,
  claim: Claim,
  deadline: number,
): Promise<Failure | undefined> {
  const { key, sessionId, runId } = state.origin;
  // A new key that the caller chose makes a new call on purpose.
  if (key === "chosen") return void (await claims.hold(claim));
  // A request with no key may be a retry of the running call, so must not be made after that ends.
  const mayBeRetry = key === undefined && runId === undefined && call.phase === "new";
  // Reads may overlap. One waits only so that a person is not asked the same thing twice.
  const mustWait = effect !== "read" || call.needsApproval || info.approval === "always";

  await claims.ready();
  const passed = new Set<string>();
  let ahead = await claims.join(claim);
  /** A call in another session that is known to have started, and so is waited for to its end. */
  let started: string | undefined;
  while (isRunning(call)) {
    const callId = ahead.find((id) => !passed.has(id));
    if (!callId) return undefined;
    const until = !mustWait ? "now" : mayBeRetry && started !== callId ? "started" : "halted";
    const rival = await claims.watch(callId, { group: claim.group, until });
    const isSameSession = rival?.sessionId === sessionId;
    const learnt: Passed = {};

    if (rival?.isUnheard) return alreadyMade(callId);
    if (rival?.status === "unknown") return alreadyOpen(callId, rival.status);
    if (rival?.status === "running" && !mustWait) {
      passed.add(callId);
    } else if (rival?.status === "running") {
      const isRetry = mayBeRetry && isSameSession && rival.hasStarted;
      if (isRetry || Date.now() > deadline) return inProgress(callId);
      if (rival.hasStarted) started = callId;
    } else if (rival && isWaitingStatus(rival.status)) {
      if (isSameSession && call.phase === "new") return alreadyOpen(callId, rival.status);
      passed.add(callId);
      if (!rival.hasStarted) learnt.idle = { callId, sessionId: rival.sessionId };
    } else {
      learnt.ended = callId;
    }
    ahead = await claims.ahead(claim, learnt);
  }
  return CANCELLED;
}

function alreadyOpen(callId: string, status: WaitingStatus): Failure {
  const message = `This call was not made, because an identical one, ${callId}, is still ${status}. Do not ask again until that is settled.`;
  return { code: "already_open", message, callId };
}

function alreadyMade(callId: string): Failure {
  const message = `This call was not made, because an identical one, ${callId}, succeeded after its caller had gone. The change was made. Send it once more only to make it a second time.`;
  return { code: "already_made", message, callId };
}

function inProgress(callId: string): Failure {
  const message = `The same call is running as ${callId}. To make another on purpose, give it an idempotency key.`;
  return { code: "in_progress", message, callId };
}

/**
 * Calls are identical if they share a fingerprint. The input has one as the schema parses it, and
 * another as it was sent, since a schema may add something that differs each time. The second is
 * marked, or 500 as sent would repeat a 5 that is parsed to 500. Nothing if `repeatKey` fails.
 */
async function fingerprintsOf(
  invocation: Invocation,
  input: unknown,
  args: unknown,
): Promise<string[] | undefined> {
  const { name, definition } = invocation.tool;
  if (!definition.repeatKey) {
    const sent = fingerprintOf(name, input);
    if (!isData(args)) return [`${sent}-sent`];
    const parsed = fingerprintOf(name, args);
    return parsed === sent ? [parsed] : [parsed, `${sent}-sent`].sort();
  }
  const copy = await validate(invocation, input);
  if (copy.refusal) return undefined;
  const answer = await runToolCode(invocation, async (ctx) => {
    const key = await definition.repeatKey?.(copy.args, ctx);
    if (key === undefined || !isData(key)) throw new Error("repeatKey must return a JSON value.");
    return fingerprintOf(name, ["repeatKey", key]);
  });
  return "value" in answer ? [answer.value] : undefined;
}

export function fingerprintOf(tool: string, input: unknown): string {
  return digestOf([tool, input]);
}

/** Whether JSON tells this value from others. A `Map`, for one, always becomes `{}`. */
function isData(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return !/bigint|function/.test(typeof value);
  if ("toJSON" in value && typeof value.toJSON === "function") return true;
  const isPlain = [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value));
  return isPlain && Object.values(value).every(isData);
}

const claimVersions = new WeakMap<CatalogTool, string>();

/** Changes when a deploy may give the tool's inputs other fingerprints. */
export function claimVersionOf(tool: CatalogTool): string {
  return claimVersions.getOrInsertComputed(tool, ({ info, definition }) =>
    sha256(`${JSON.stringify(info.parameters)}${definition.repeatKey}`).slice(0, 8),
  );
}

export function claimsOf({ origin }: JobState, { callId, claimed }: CallRecord): Claim[] {
  const group = origin.batch ?? (origin.runId === undefined ? callId : origin.trace.spanId);
  const position = origin.position ?? 0;
  return (claimed?.fingerprints ?? []).map((fingerprint) => ({
    fingerprint,
    callId,
    group,
    position,
    sessionId: origin.sessionId,
  }));
}

/** Records what the call claims, so that it is released later. An edit or a deploy can change that. */
async function storeClaimed(job: ClaimingJob, call: CallRecord, claimed: Claimed): Promise<void> {
  if (canonicalJson(call.claimed) === canonicalJson(claimed)) return;
  const former = claimsOf(job.state, call);
  job.append({ type: "call.claimed", callId: call.callId, ...claimed });
  await job.claims.release(former.filter((one) => !claimed.fingerprints.includes(one.fingerprint)));
}

/** Gives today's claims to open calls whose own are from an earlier deploy, or that have none. */
export async function renewClaims(job: ClaimingJob): Promise<void> {
  for (const call of [...job.state.open]) {
    const tool = toolOf(job, call);
    const hasBegun = isWaiting(call) || call.attempts > 0;
    if (!tool || !hasBegun || call.claimed?.version === claimVersionOf(tool)) continue;
    const invocation = invocationWith(job, call, tool);
    const valid = await validate(invocation, call.input);
    const fingerprints =
      (!valid.refusal && (await fingerprintsOf(invocation, call.input, valid.args))) ||
      (call.claimed?.fingerprints ?? [fingerprintOf(call.tool, call.input)]);
    const claimed = { fingerprints, version: claimVersionOf(tool) };
    await Promise.all(claimsOf(job.state, { ...call, claimed }).map(job.claims.hold));
    await storeClaimed(job, call, claimed);
  }
}

/** Has each call that stopped one of this job's as `already_made` learn whether that was heard. */
export async function tellUnheard({ claims, state }: ClaimingJob): Promise<void> {
  for (const call of state.calls.values()) {
    const error = call.outcome?.status === "error" ? call.outcome.error : undefined;
    if (error?.code !== "already_made" || call.changedAt + UNHEARD_MS < Date.now()) continue;
    const [claim] = claimsOf(state, call);
    const news = claim && { group: claim.group, isHeard: !call.goneRequests };
    if (news && error.callId) await claims.tell(error.callId, news);
  }
}

/** Until when a call that has ended still stops an identical one. */
export function unheardUntil({ outcome, goneRequests, toldTo, changedAt }: CallRecord): number {
  return outcome?.status === "ok" && goneRequests ? (toldTo ? 0 : changedAt + UNHEARD_MS) : 0;
}
