// What a log can be asked about calls.

import { ApiError } from "../../api/errors.ts";
import type { Call, CallDetail, Progress } from "../../api/types.ts";
import { type DecisionRequest, decide } from "../../calls/decide.ts";
import type { JobState } from "../../calls/job.ts";
import {
  type CallRecord,
  type CallSpec,
  detailCall,
  holdEvent,
  isRunning,
  isWaiting,
  type Origin,
  viewCall,
} from "../../calls/state.ts";
import { locateCall, newCallId, noSuchCall } from "../../objects/addresses.ts";
import { stillDeploying } from "../../objects/rpc.ts";
import type { Awaitable } from "../../util/time.ts";
import type { LiveJob } from "../jobs/job.ts";
import { type CallOpened, onlyCall } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { JOB_RANGES } from "../storage/store.ts";

export interface CallRequest {
  origin: Origin;
  call: Omit<CallSpec, "callId">;
  isRead: boolean;
  /** A read that the Worker has already found to need approval. */
  needsApproval: boolean;
  /** Of the tool and the input. */
  fingerprint: string;
  /** The caller's idempotency key, or else one for this request, so that the Worker may ask again. */
  key: string;
  isKeyed: boolean;
  /** The same for all calls of one batch. */
  requestId: string;
  /** How many identical calls stand before this one in its batch. */
  occurrence: number;
  onProgress?(update: Progress): Promise<void>;
}

export const callOperations = {
  /** Makes a direct call, or finds the one that it repeats. Answers when that waits or has ended. */
  call(log: Log, request: CallRequest): Promise<Call> {
    const earlier = findEarlier(log, request);
    return earlier === undefined ? begin(log, request) : log.use(earlier, answerWhenHalted);
  },

  readCall: (log: Log, callId: string): Promise<CallDetail> =>
    useCall(log, callId, (job, call) => wholeCall(log, job, call)),

  /** What the executor needs to know before it lets someone decide. */
  whoseCall: (log: Log, callId: string): Promise<{ owner: string; tool: string }> =>
    useCall(log, callId, (job, { tool }) => ({ owner: job.state.origin.owner.id, tool })),

  /** Answers when the call has ended or waits again. */
  decide: (
    log: Log,
    { callId, by, decision }: { callId: string; by: string; decision: DecisionRequest },
  ): Promise<CallDetail> =>
    useCall(log, callId, async (job, call) => {
      job.beginSlice();
      await decide(job, call, by, decision);
      await job.until(() => !isRunning(call) || job.slice.pausedUntil !== undefined);
      return wholeCall(log, job, call);
    }),

  /** Those of the calls that still wait. */
  readWaiting(log: Log, callIds: string[]): CallDetail[] {
    const byJob = Map.groupBy(callIds, (callId) => locateCall(callId).job);
    return [...byJob].flatMap(([number, ids]) => {
      const state = log.peek(number);
      return ids.flatMap((callId) => {
        const call = state?.calls.get(callId);
        return state && call && isWaiting(call) ? detailCall(call, state.origin) : [];
      });
    });
  },
};

function begin(log: Log, request: CallRequest): Promise<Call> {
  const { origin, call, needsApproval, fingerprint, key, onProgress } = request;
  if (log.runtime.catalog.find(call.tool)?.digest() !== call.digest) throw stillDeploying();
  const number = log.store.nextJob(JOB_RANGES.calls);
  const callId = newCallId(origin.log, number);
  const repeatKey = repeatKeyOf(request, number);
  const first = { origin, key, repeatKey, fingerprint, call: { ...call, callId } };
  const alongside = (): unknown => repeatKey && log.store.setKey(repeatKey, number);
  return log.create({ number, first: { type: "call.opened", ...first }, alongside }, (job) => {
    if (needsApproval) job.append(holdEvent(callId, log.runtime.limits));
    // The caller may have gone, and that must not disturb the call.
    job.sendProgressTo(onProgress && ((update) => void onProgress(update).catch(() => {})));
    return answerWhenHalted(job);
  });
}

async function answerWhenHalted(job: LiveJob): Promise<Call> {
  const call = onlyCall(job.state);
  await job.until(() => !isRunning(call));
  job.sendProgressTo(undefined);
  return viewCall(call, job.state.origin);
}

function useCall<T>(
  log: Log,
  callId: string,
  work: (job: LiveJob, call: CallRecord) => Awaitable<T>,
): Promise<T> {
  const withCall = (job: LiveJob): Awaitable<T> => {
    const call = job.state.calls.get(callId);
    if (!call) throw noSuchCall();
    return work(job, call);
  };
  return log.use(locateCall(callId).job, withCall, noSuchCall);
}

function wholeCall({ store }: Log, { state }: LiveJob, call: CallRecord): CallDetail {
  const row = call.outcome?.aside?.output;
  const detail = detailCall(call, state.origin);
  return row === undefined ? detail : { ...detail, output: store.readValue(row) };
}

/** The job of the call that this request repeats. Throws if the repeat cannot be given that call. */
function findEarlier(log: Log, request: CallRequest): number | undefined {
  const number = log.store.getKey(request.key);
  if (number === undefined) return request.isKeyed ? undefined : findRepeated(log, request);
  const [first] = log.store.readJob<[CallOpened]>(number) ?? [];
  if (first?.fingerprint === request.fingerprint) return number;
  const message = "This idempotency key was used with another tool or input.";
  throw new ApiError("idempotency_conflict", message);
}

/** Without a key, the nth identical call of a request repeats the nth that is still open. */
function findRepeated(log: Log, request: CallRequest): number | undefined {
  const { fingerprint, requestId, occurrence, isRead } = request;
  let passed = 0;
  for (const [key, number] of log.store.keysStartingWith(`same:${fingerprint}:`)) {
    if (key.includes(requestId)) continue;
    const call = onlyCall(log.current(number) as JobState);
    const counts = isWaiting(call) || (isRunning(call) && !isRead);
    if (!counts || passed++ < occurrence) continue;
    if (isWaiting(call)) return number;
    const message = `The same call is running as ${call.callId}. To make another on purpose, give it an idempotency key.`;
    throw new ApiError("in_progress", message, { callId: call.callId });
  }
  return undefined;
}

/** The key under which a repeat without an idempotency key finds the new call, while it is open. */
function repeatKeyOf(request: CallRequest, job: number): string | undefined {
  const { origin, isKeyed, fingerprint, requestId } = request;
  // Outside a session, a keyed call is in another log than such a repeat would look in.
  if (isKeyed && origin.sessionId === undefined) return undefined;
  return `same:${fingerprint}:${requestId}:${job}`;
}
