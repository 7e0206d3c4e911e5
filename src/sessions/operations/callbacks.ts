// What a log can be asked by whoever has a call's `callbackUrl`.

import type { CallStatus } from "../../api/types.ts";
import {
  type Callback,
  demandSecret,
  noSuchCallback,
  readsCallbacks,
  takeCallback,
} from "../../calls/deferred.ts";
import { type CallRecord, statusOfCall } from "../../calls/state.ts";
import type { Awaitable } from "../../util/time.ts";
import type { LiveJob } from "../jobs/job.ts";
import type { Log } from "../log.ts";
import { hasCall, useCall } from "./calls.ts";

export interface CallbackAddress {
  callId: string;
  secret: string;
}

export const callbackOperations = {
  /** Which form of `Callback` the call takes. It is asked first, so that no stranger's body is read. */
  callbackForm: (log: Log, address: CallbackAddress): Promise<"request" | "output"> =>
    useAddress(log, address, (job, call) => (readsCallbacks(job, call) ? "request" : "output")),

  takeCallback: (log: Log, given: CallbackAddress & { callback: Callback }): Promise<CallStatus> =>
    useAddress(log, given, async (job, call) => {
      job.demandRoomToStay();
      job.beginSlice();
      await takeCallback(job, call, given.callback);
      return statusOfCall(call);
    }),
};

function useAddress<T>(
  log: Log,
  { callId, secret }: CallbackAddress,
  work: (job: LiveJob, call: CallRecord) => Awaitable<T>,
): Promise<T> {
  if (!hasCall(log, callId)) throw noSuchCallback();
  return useCall(log, callId, (job, call) => {
    demandSecret(call, secret);
    return work(job, call);
  });
}
