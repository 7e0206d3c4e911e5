// What a log can be asked about calls.

import type { Call, CallDetail, Progress, Resolution } from "../api.ts";
import { type Caller, demandDecider, maySeeCall } from "../auth/grants.ts";
import { approve, reject, resolve } from "../calls/decide.ts";
import { detailCall, type Ledger, type Origin, viewCall } from "../calls/ledger.ts";
import { type CallRecord, type CallSpec, isRunning, isWaiting } from "../calls/record.ts";
import { ApiError } from "../errors.ts";
import type { JobState } from "../runs/state.ts";
import { locateCall, newCallId, noSuchCall } from "./addresses.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";
import { stillDeploying } from "./rpc.ts";
import { newSlice } from "./slice.ts";
import { SHELF } from "./store.ts";
import { ledgerOf } from "./wiring.ts";

export interface CallRequest {
  origin: Origin;
  call: Omit<CallSpec, "callId">;
  isRead: boolean;
  /** The call has been admitted already, and found to need approval. */
  held: boolean;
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

type CallQuery = { caller: Caller; callId: string };

export const callOperations = {
  call(log: Log, request: CallRequest): Promise<Call> {
    const job = findEarlier(log, request) ?? begin(log, request);
    const call = onlyCall(job.state);
    return log.use(job, async () => {
      await job.until(() => !isRunning(call));
      job.onProgress = undefined;
      return viewCall(call, job.state.origin);
    });
  },

  readCall(log: Log, query: CallQuery): CallDetail {
    const { job, call } = findCall(log, query);
    return wholeCall(log, job.state, call);
  },

  /** Those of the calls that still wait. */
  readWaiting(log: Log, callIds: string[]): CallDetail[] {
    return [...Map.groupBy(callIds, (callId) => locateCall(callId).job)].flatMap(
      ([number, ids]) => {
        const state = log.peek(number);
        return ids.flatMap((callId) => {
          const call = state?.calls.get(callId);
          return state && call && isWaiting(call) ? detailCall(call, state.origin) : [];
        });
      },
    );
  },

  approve: (log: Log, query: CallQuery & { input?: unknown }): Promise<CallDetail> =>
    decide(log, query, (ledger, call) => approve(ledger, call, query.caller.id, query.input)),

  reject: (log: Log, query: CallQuery & { reason?: string }): Promise<CallDetail> =>
    decide(log, query, async (ledger, call) => reject(ledger, call, query.caller.id, query.reason)),

  resolve: (log: Log, query: CallQuery & Resolution): Promise<CallDetail> =>
    decide(log, query, (ledger, call) => resolve(ledger, call, query.caller.id, query)),
};

function findEarlier(log: Log, request: CallRequest): Job | undefined {
  const keyed = log.open(log.store.lookup(request.key));
  if (!keyed) return request.isKeyed ? undefined : findRepeated(log, request);
  const [first] = keyed.events;
  if (first.type === "call.opened" && first.fingerprint === request.fingerprint) return keyed;
  throw new ApiError(
    "idempotency_conflict",
    "This idempotency key was used with another tool or input.",
  );
}

/** Without a key, the nth identical call of a request repeats the nth that is still open. */
function findRepeated(
  log: Log,
  { fingerprint, requestId, occurrence, isRead }: CallRequest,
): Job | undefined {
  let passed = 0;
  for (const [key, number] of log.store.lookupAll(`same:${fingerprint}:`)) {
    if (key.includes(requestId)) continue;
    const job = log.open(number) as Job;
    const call = onlyCall(job.state);
    const counts = isWaiting(call) || (isRunning(call) && !isRead);
    if (!counts || passed++ < occurrence) continue;
    if (isWaiting(call)) return job;
    const message = `The same call is running as ${call.callId}. To make another on purpose, give it an idempotency key.`;
    throw new ApiError("in_progress", message, { callId: call.callId });
  }
  return undefined;
}

function begin(log: Log, request: CallRequest): Job {
  const { origin, call, held, fingerprint, key, onProgress } = request;
  if (log.runtime.catalog.find(call.tool)?.digest() !== call.digest) throw stillDeploying();
  const number = log.store.nextJob(SHELF.calls);
  const callId = newCallId(origin.log, number);
  // Outside a session, a keyed call is in another log than a repeat without a key would look in.
  const canBeRepeated = !request.isKeyed || origin.sessionId !== undefined;
  const repeatKey = canBeRepeated
    ? `same:${fingerprint}:${request.requestId}:${number}`
    : undefined;
  const first = { origin, key, repeatKey, fingerprint, call: { ...call, callId } };
  const job = log.create(
    number,
    { type: "call.opened", ...first },
    () => repeatKey && log.store.bind(repeatKey, number),
  );
  if (held)
    job.append({
      type: "call.held",
      callId,
      expiresAt: Date.now() + log.runtime.limits.approvalMs,
    });
  // The caller may have gone, and that must not disturb the call.
  job.onProgress = onProgress && ((update) => void onProgress(update).catch(() => {}));
  return job;
}

export function onlyCall({ calls }: JobState): CallRecord {
  return calls.values().next().value as CallRecord;
}

function findCall(log: Log, { caller, callId }: CallQuery): { job: Job; call: CallRecord } {
  const { job: number } = locateCall(callId);
  const job = number < SHELF.notes ? log.open(number) : undefined;
  const call = job?.state.calls.get(callId);
  if (!job || !call || !maySeeCall(caller, { owner: job.state.origin.owner.id, tool: call.tool })) {
    throw noSuchCall();
  }
  return { job, call };
}

function decide(
  log: Log,
  query: CallQuery,
  act: (ledger: Ledger, call: CallRecord) => Promise<void>,
): Promise<CallDetail> {
  const { job, call } = findCall(log, query);
  demandDecider(query.caller, { owner: job.state.origin.owner.id, tool: call.tool });
  return log.use(job, async () => {
    job.owner = undefined;
    job.slice = newSlice();
    await act(ledgerOf(log, job), call);
    await job.until(() => !isRunning(call) || job.slice.resumeAt !== undefined);
    return wholeCall(log, job.state, call);
  });
}

function wholeCall({ store }: Log, { origin }: JobState, call: CallRecord): CallDetail {
  const row = call.outcome?.aside?.output;
  const detail = detailCall(call, origin);
  return row === undefined ? detail : { ...detail, output: store.readValue(row) };
}
