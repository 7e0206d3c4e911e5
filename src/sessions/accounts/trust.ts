// How long a log's work is trusted. `auth/trust.ts` has the rule.

import { type Trust, trustAfter } from "../../auth/trust.ts";
import type { JobState } from "../../calls/job.ts";
import type { Origin } from "../../calls/state.ts";
import type { Agenda } from "../storage/agenda.ts";
import type { Store } from "../storage/store.ts";

const LATEST = "trust";

/** The log's owner has made a request. Only work that is not finished has a use for that. */
export function renewTrust(
  { store, agenda }: { store: Store; agenda: Agenda },
  trust: Trust,
): void {
  if (agenda.jobs().length > 0) store.commit(() => store.values.put(LATEST, trust));
}

/** For a request that brings new work, which may join or follow what is there. */
export function renewTrustFrom(log: Parameters<typeof renewTrust>[0], origin: Origin): void {
  const { owner, trustedUntil: until, sessionId } = origin;
  if (until && sessionId !== undefined) renewTrust(log, { grants: owner.grants, until });
}

/** The request that began the work counts, and so does the latest, if its grants `areEnough`. */
export function trustedUntil(
  store: Store,
  { origin, createdAt }: JobState,
  areEnough: (grants: Trust["grants"]) => boolean,
): number {
  const first = origin.trustedUntil ?? trustAfter(createdAt);
  const latest = store.values.get<Trust>(LATEST);
  return latest && areEnough(latest.grants) ? Math.max(first, latest.until) : first;
}
