// What a log can be asked about calls.

import type { Call, CallDetail, Resolution } from "../api/types.ts";
import { type Caller, demandDecider, maySeeCall } from "../auth/grants.ts";
import { approve, reject, resolve } from "../calls/decide.ts";
import { detailCall, holdEvent, type Ledger, viewCall } from "../calls/ledger.ts";
import { type CallRecord, isRunning, isWaiting } from "../calls/record.ts";
import type { JobState } from "../runs/state.ts";
import { onlyCall } from "../runs/state.ts";
import { locateCall, newCallId, noSuchCall } from "./addresses.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";
import { type CallRequest, findEarlier, repeatKeyOf } from "./repeats.ts";
import { stillDeploying } from "./rpc.ts";
import { newSlice } from "./slice.ts";
import { SHELF } from "./store.ts";
import { ledgerOf } from "./wiring.ts";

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

function begin(log: Log, request: CallRequest): Job {
  const { origin, call, held, fingerprint, key, onProgress } = request;
  if (log.runtime.catalog.find(call.tool)?.digest() !== call.digest) throw stillDeploying();
  const number = log.store.nextJob(SHELF.calls);
  const callId = newCallId(origin.log, number);
  const repeatKey = repeatKeyOf(request, number);
  const first = { origin, key, repeatKey, fingerprint, call: { ...call, callId } };
  const job = log.create(
    number,
    { type: "call.opened", ...first },
    () => repeatKey && log.store.bind(repeatKey, number),
  );
  if (held) job.append(holdEvent(callId, log.runtime.limits));
  // The caller may have gone, and that must not disturb the call.
  job.onProgress = onProgress && ((update) => void onProgress(update).catch(() => {}));
  return job;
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
