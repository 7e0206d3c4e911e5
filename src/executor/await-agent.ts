import type { Call } from "../api/types.ts";
import { locateCall } from "../objects/addresses.ts";
import { askLog } from "../sessions/object.ts";
import type { Env } from "../util/env.ts";
import { pause } from "../util/time.ts";

const MAX_PAUSE_MS = 2000;

/** Gives a call to an agent once it has ended, once something under it waits, or after `ms`. */
export async function awaitAgent(env: Env, call: Call, ms: number): Promise<Call> {
  const { callId } = call;
  const giveUpAt = Date.now() + ms;
  for (let looks = 1; call.child && call.status === "deferred" && Date.now() < giveUpAt; looks++) {
    await pause(Math.min(25 * 1.5 ** looks, MAX_PAUSE_MS));
    const { log } = locateCall(callId);
    call = await askLog(env, log, "readCall", callId);
    if (call.status === "deferred" && (await askLog(env, log, "waitingUnder", callId)).length > 0)
      break;
  }
  return call;
}
