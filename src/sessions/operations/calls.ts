// What a log can be asked about calls.

import { ApiError } from "../../api/errors.ts";
import type { Call, CallDetail, Progress } from "../../api/types.ts";
import type { Caller, Decidable } from "../../auth/grants.ts";
import { type DecisionRequest, decide, resume } from "../../calls/decide.ts";
import { isStopping } from "../../calls/deferred.ts";
import { unheardUntil } from "../../calls/repeats.ts";
import {
  type CallRecord,
  type CallSpec,
  detailCall,
  isRunning,
  type Origin,
  viewCall,
} from "../../calls/state.ts";
import type { OwnedCall } from "../../directory/inbox.ts";
import { JOB_BY_KEY, locateCall, newCallId, noSuchCall } from "../../objects/addresses.ts";
import { stillDeploying } from "../../objects/rpc.ts";
import type { Awaitable } from "../../util/time.ts";
import { renewTrustFrom } from "../accounts/trust.ts";
import type { LiveJob } from "../jobs/job.ts";
import { type CallOpened, onlyCall } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { firstRowOf, JOB_RANGES } from "../storage/store.ts";

/** How long a cancel waits to learn what it stopped, before it answers `unknown`. */
const STOPPING_MS = 3000;

export interface CallRequest {
  origin: Origin;
  /** It has a `callId` only if that has already been shown to the user's code. */
  call: Omit<CallSpec, "callId"> & { callId?: string };
  /** Of the tool and the input. */
  fingerprint: string;
  /** From the caller's idempotency key, or else from `request`, so that the Worker may ask again. */
  key: string;
  /** Names this request, among those that share a key. */
  request: string;
  patienceMs?: number;
  onProgress?(update: Progress): Promise<void>;
}

export const callOperations = {
  /** Makes a direct call, or finds the one with its key. Answers when that waits or has ended. */
  call(log: Log, request: CallRequest): Promise<Call> {
    renewTrustFrom(log, request.origin);
    const earlier = findByKey(log, request);
    if (earlier === undefined) return begin(log, request);
    return log.use(earlier, (job) => answerWhenHalted(job, request));
  },

  /** For an input that is invalid today: the call that had its key, if there is one. */
  callWithKey(
    log: Log,
    request: Pick<CallRequest, "key" | "fingerprint" | "request">,
  ): Promise<Call> | null {
    const earlier = findByKey(log, request);
    return earlier === undefined ? null : log.use(earlier, (job) => answerWhenHalted(job, request));
  },

  /** The request's connection has closed. Gives false if its call has not arrived. */
  async callerLeft(
    log: Log,
    { key, request }: Pick<CallRequest, "key" | "request">,
  ): Promise<boolean> {
    const number = log.store.getKey(key);
    if (number === undefined) return false;
    await log.use(number, (job) => {
      const { callId, goneRequests } = onlyCall(job.state);
      if (!goneRequests?.includes(request)) job.append({ type: "call.left", callId, request });
    });
    return true;
  },

  readCall: (log: Log, callId: string): Promise<CallDetail> =>
    useCall(log, callId, (job, call) => wholeCall(log, job, call)),

  /** What the executor needs to know before it lets someone decide. */
  whoseCall: (log: Log, callId: string): Promise<OwnedCall & Decidable & { through?: string }> =>
    useCall(log, callId, ({ state: { origin } }, call) => {
      const { tool, status, approver } = viewCall(call, origin);
      const { owner, parent } = origin;
      const through = parent?.work.agent === undefined ? parent?.work.tools[0] : undefined;
      return { owner: owner.id, tenant: owner.tenant, tool, status, approver, through };
    }),

  /** Answers when the call has ended or waits again. */
  decide: (
    log: Log,
    { callId, by, decision }: { callId: string; by: Caller; decision: DecisionRequest },
  ): Promise<CallDetail> =>
    useCall(log, callId, async (job, call) => {
      job.demandRoomToStay();
      job.beginSlice();
      await decide(job, call, by, decision);
      await job.until(() => !isRunning(call) || job.slice.pausedUntil !== undefined);
      if (isStopping(job, call)) await job.until(() => !isStopping(job, call), STOPPING_MS);
      return wholeCall(log, job, call);
    }),

  /** Has a call that waits for its owner to connect start over. The call may be gone. */
  async resumeCall(log: Log, callId: string): Promise<void> {
    if (!hasCall(log, callId)) return;
    await useCall(log, callId, async (job, call) => {
      // It may be just about to ask.
      await job.until(() => !isRunning(call));
      job.demandRoomToStay();
      resume(job, call);
    });
  },
};

function findByKey(
  log: Log,
  { key, fingerprint }: Pick<CallRequest, "key" | "fingerprint">,
): number | undefined {
  const number = log.store.getKey(key);
  if (number === undefined) return undefined;
  const first = log.store.readValue<CallOpened>(firstRowOf(number));
  if (first.fingerprint === fingerprint) return number;
  const message = "This idempotency key was used with another tool or input.";
  throw new ApiError("idempotency_conflict", message);
}

function begin(log: Log, request: CallRequest): Promise<Call> {
  const { origin, fingerprint, key, onProgress } = request;
  if (log.runtime.catalog.find(request.call.tool)?.digest() !== request.call.digest)
    throw stillDeploying();
  const number = log.store.nextJob(JOB_RANGES.calls);
  const call = { ...request.call, callId: request.call.callId ?? newCallId(origin.log, number) };
  const first = { type: "call.opened", origin, key, fingerprint, call } as const;
  return log.create({ number, first }, (job) => {
    // The caller may have gone, and that must not disturb the call.
    job.sendProgressTo(onProgress && ((update) => void onProgress(update).catch(() => {})));
    return answerWhenHalted(job, request);
  });
}

async function answerWhenHalted(
  job: LiveJob,
  { request, patienceMs }: Pick<CallRequest, "request" | "patienceMs">,
): Promise<Call> {
  const call = onlyCall(job.state);
  await job.until(() => !isRunning(call), patienceMs);
  job.sendProgressTo(undefined);
  const isHeardNow = unheardUntil(call) > Date.now() && !call.goneRequests?.includes(request);
  if (isHeardNow) job.append({ type: "call.told", callId: call.callId, to: request });
  return viewCall(call, job.state.origin);
}

export function jobOfCall({ store }: Log, callId: string): number | undefined {
  const { job } = locateCall(callId);
  return job === JOB_BY_KEY ? store.getKey(callId) : job;
}

export function hasCall(log: Log, callId: string): boolean {
  return log.current(jobOfCall(log, callId))?.calls.has(callId) ?? false;
}

export function useCall<T>(
  log: Log,
  callId: string,
  work: (job: LiveJob, call: CallRecord) => Awaitable<T>,
): Promise<T> {
  const withCall = (job: LiveJob): Awaitable<T> => {
    const call = job.state.calls.get(callId);
    if (!call) throw noSuchCall();
    return work(job, call);
  };
  return log.use(jobOfCall(log, callId), withCall, noSuchCall);
}

function wholeCall({ store }: Log, { state }: LiveJob, call: CallRecord): CallDetail {
  const row = call.outcome?.aside?.output;
  const detail = detailCall(call, state.origin);
  return row === undefined ? detail : { ...detail, output: store.readValue(row) };
}
