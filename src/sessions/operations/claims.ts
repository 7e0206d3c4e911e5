// The storage behind `calls/repeats.ts`. A claim is one row of `keys`, whose value is its place in
// the queue of its fingerprint. The claim of an idle call is set aside, under a key that only its own
// session reads, so that a question that is open in many sessions costs the next one nothing.

import {
  type Claim,
  type Claims,
  type Passed,
  type Rival,
  unheardUntil,
  type Watching,
} from "../../calls/repeats.ts";
import { isRunning, type Origin, statusOfCall } from "../../calls/state.ts";
import { callerLog, locateCall } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import { digestOf } from "../../util/hash.ts";
import type { Log } from "../log.ts";
import type { Store } from "../storage/store.ts";
import { hasCall, useCall } from "./calls.ts";

/** A watcher then looks at its queue again, where the order may have changed. */
const WATCH_MS = 5000;

export const claimOperations = {
  holdClaim({ store }: Log, claim: Claim): void {
    if (store.getKey(keyOf(claim)) !== 0) enqueue(store, claim, 0);
  },

  joinClaims(log: Log, claim: Claim): string[] {
    const last = log.store.keysStartingWith(prefixOf(claim)).at(-1)?.[1] ?? 0;
    enqueue(log.store, claim, last + 1);
    return callsAhead(log, claim);
  },

  claimsAhead(log: Log, { claim, ended, idle }: { claim: Claim } & Passed): string[] {
    if (idle) setAside(log, { ...claim, ...idle }, log.store.getKey(keyOf(claim)) ?? 0);
    if (ended) releaseClaims(log, [{ ...claim, callId: ended }]);
    return callsAhead(log, claim);
  },

  releaseClaims,

  async watchCall(
    log: Log,
    { callId, group, until }: Watching & { callId: string },
  ): Promise<Rival | null> {
    if (!hasCall(log, callId)) return null;
    return useCall(log, callId, async (job, call) => {
      const hasStarted = (): boolean => call.attempts > 0;
      const isThere = (): boolean => !isRunning(call) || (until === "started" && hasStarted());
      // A call that has just been approved is about to move to the end of its queue.
      const ms = call.phase === "approved" ? 50 + Date.now() - call.changedAt : WATCH_MS;
      if (until !== "now") await job.until(isThere, Math.min(ms, WATCH_MS));
      return {
        status: statusOfCall(call),
        hasStarted: hasStarted(),
        sessionId: job.state.origin.sessionId,
        isUnheard: unheardUntil(call) > Date.now() || call.toldTo === group,
      };
    });
  },

  async tellCall(
    log: Log,
    { callId, group, isHeard }: { callId: string; group: string; isHeard: boolean },
  ): Promise<void> {
    if (!hasCall(log, callId)) return;
    await useCall(log, callId, (job, call) => {
      if (isHeard && unheardUntil(call) > Date.now())
        job.append({ type: "call.told", callId, to: group });
      else if (!isHeard && call.toldTo === group)
        job.append({ type: "call.left", callId, request: group });
    });
  },
};

function enqueue(store: Store, claim: Claim, place: number): void {
  store.commit(() => {
    store.deleteKey(keyOf(claim, asidePrefixOf(claim)));
    store.setKey(keyOf(claim), place);
  });
}

/**
 * A call that goes on claims again, at the end of the queue or at its head. So only a claim between
 * the head and the call that saw it idle is surely still that of an idle call.
 */
function setAside({ store }: Log, idle: Claim, seenFrom: number): void {
  for (const [key, place] of store.keysStartingWith(`${prefixOf(idle)}${idle.callId}:`)) {
    if (place === 0 || place >= seenFrom) continue;
    store.commit(() => {
      store.deleteKey(key);
      store.setKey(key.replace(prefixOf(idle), asidePrefixOf(idle)), 0);
    });
  }
}

function releaseClaims({ store }: Log, claims: Claim[]): void {
  const keys = claims.flatMap((claim) => rowsSeenBy(store, claim, `${claim.callId}:`));
  if (keys.length === 0) return;
  store.commit(() => {
    for (const [key] of keys) store.deleteKey(key);
  });
}

/**
 * Nearest first, without those of the claim's own group. Those at the claim's own position lead, so
 * that each call of a batch that is sent again finds its counterpart.
 */
function callsAhead({ store }: Log, claim: Claim): string[] {
  const place = store.getKey(keyOf(claim)) ?? Infinity;
  const own: string[] = [];
  const others: string[] = [];
  for (const [key, otherPlace] of rowsSeenBy(store, claim).reverse()) {
    const [, , callId = "", group, position] = key.split(":");
    if (otherPlace >= place || group === claim.group) continue;
    (Number(position) === claim.position ? own : others).push(callId);
  }
  return [...own, ...others];
}

/** From the head of the queue, where those that are set aside stand. */
function rowsSeenBy(store: Store, claim: Claim, rest = ""): [key: string, place: number][] {
  return [asidePrefixOf(claim), prefixOf(claim)].flatMap((prefix) =>
    store.keysStartingWith(prefix + rest),
  );
}

function prefixOf({ fingerprint }: Claim): string {
  return `claim:${fingerprint}:`;
}

function asidePrefixOf({ fingerprint, sessionId = "" }: Claim): string {
  return `claim:${fingerprint}@${digestOf(sessionId)}:`;
}

function keyOf(claim: Claim, prefix = prefixOf(claim)): string {
  return `${prefix}${claim.callId}:${claim.group}:${claim.position}`;
}

const askOther = asker<typeof claimOperations>("SESSIONS");

/** The claims of a log's owner, as that log's jobs reach them. What is in the log itself costs no request. */
export function claimsFor(log: Log, { log: self, owner }: Origin): Claims {
  const ask: typeof askOther = (env, address, operation, argument) =>
    address === self
      ? (Promise.try<unknown, []>(() =>
          claimOperations[operation](log, argument as never),
        ) as never)
      : askOther(env, address, operation, argument);
  const { env } = log;
  const homeOf = (claim: Claim): string => callerLog(owner.id, claim.fingerprint);
  return {
    hold: (claim) => ask(env, homeOf(claim), "holdClaim", claim),
    join: (claim) => ask(env, homeOf(claim), "joinClaims", claim),
    ahead: (claim, passed) => ask(env, homeOf(claim), "claimsAhead", { claim, ...passed }),
    async release(claims) {
      const byHome = Map.groupBy(claims, homeOf);
      await Promise.all(
        Array.from(byHome, ([home, some]) => ask(env, home, "releaseClaims", some)),
      );
    },
    watch: (callId, asking) => ask(env, locateCall(callId).log, "watchCall", { callId, ...asking }),
    tell: (callId, news) => ask(env, locateCall(callId).log, "tellCall", { callId, ...news }),
    async ready() {
      await log.revisitIfMigrated();
      await log.runtime.catchUp.finishFor(env, owner.id);
    },
  };
}
