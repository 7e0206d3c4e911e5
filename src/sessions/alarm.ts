import { logException } from "../telemetry/log.ts";
import { SESSION_EXPIRY } from "./agenda.ts";
import type { Log } from "./log.ts";
import { expireSession } from "./retention.ts";
import { newSlice, SLICE_STEPS } from "./slice.ts";

/**
 * Starts what is due and returns without waiting for it. Alarms never overlap, so one that waited
 * for a long run would hold up every expiry and recovery behind it.
 */
export async function onAlarm(log: Log): Promise<void> {
  const { agenda, store, runtime, env } = log;
  const now = Date.now();
  const slice = newSlice();
  agenda.alarmRang();
  // Each job that wakes also writes to the directory, so a crowd of them takes several alarms.
  for (const job of agenda.due(now, SLICE_STEPS / 2)) {
    try {
      if (job === SESSION_EXPIRY) await expireSession(log);
      else log.wake(job, slice);
    } catch (error) {
      logException(error, env, {});
      store.commit(() => agenda.set(job, now + runtime.limits.recoveryMs, true));
    }
  }
  agenda.syncAlarm();
}
