// `retention` for a whole session. A direct call outside one is erased by its own driver.
import { SESSION_EXPIRY } from "./agenda.ts";
import type { Log } from "./log.ts";
import { erase, latestJobs } from "./session-operations.ts";

/** Gives a date to a session that was last used before `retention` was set. */
export function adoptIntoRetention(log: Log): void {
  const { store, agenda, runtime } = log;
  if (!runtime.retentionMs || agenda.entry(SESSION_EXPIRY)) return;
  if (latestJobs(log)[0]?.origin.sessionId === undefined || agenda.jobs().length > 0) return;
  store.commit(() => agenda.set(SESSION_EXPIRY, expiryOf(log), false));
  agenda.syncAlarm();
}

/** Erases the session if its time has come. A job that is still open sets a new date when it ends. */
export async function expireSession(log: Log): Promise<void> {
  const { store, agenda } = log;
  const due = expiryOf(log);
  if (due === Infinity || agenda.jobs().length > 0) {
    store.commit(() => agenda.remove(SESSION_EXPIRY));
  } else if (due > Date.now()) store.commit(() => agenda.set(SESSION_EXPIRY, due, false));
  else await erase(log);
}

function expiryOf(log: Log): number {
  const lastUsed = Math.max(...latestJobs(log).map((state) => state.updatedAt));
  return lastUsed + (log.runtime.retentionMs ?? Infinity);
}
