// The one operation that needs no caller: a call's own secret stands in for a key.

import type { CallStatus } from "../api/types.ts";
import { type Callback, noSuchCallback } from "../calls/deferred.ts";
import { isCallId, locateCall } from "../objects/addresses.ts";
import { askLog } from "../sessions/object.ts";
import type { CallbackAddress } from "../sessions/operations/callbacks.ts";
import type { Env } from "../util/env.ts";

/** Every wrong address gets the same `not_found`, before `read` is asked for the body. */
export async function deliverCallback(
  env: Env,
  address: CallbackAddress,
  read: (form: "request" | "output") => Promise<Callback>,
): Promise<CallStatus> {
  if (!isCallId(address.callId) || !address.secret) throw noSuchCallback();
  const { log } = locateCall(address.callId);
  const callback = await read(await askLog(env, log, "callbackForm", address));
  return askLog(env, log, "takeCallback", { ...address, callback });
}
