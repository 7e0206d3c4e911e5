// Erasing an owner. Its `ownerLog` stores how far that has come, and the alarm takes one step after
// another. Each is safe to repeat, so after a crash it simply goes on.

import type { Erasure } from "../../api/types.ts";
import { isStoredKey } from "../../auth/keys.ts";
import { revokeGrants } from "../../auth/oauth.ts";
import { askKeys } from "../../directory/keys.ts";
import { askDirectory } from "../../directory/object.ts";
import type { Place } from "../../directory/scan.ts";
import { callerLogs, keyShard, ownerLog, SHARDS } from "../../objects/addresses.ts";
import { randomHex } from "../../util/hash.ts";
import { pause, within } from "../../util/time.ts";
import { vaultOperations } from "../accounts/vault.ts";
import type { Log } from "../log.ts";
import { hasIssuers } from "../operations/issuers.ts";
import { ERASURE_ENTRY } from "../storage/agenda.ts";
import { askDiscard, FOR_GOOD, sum } from "./logs.ts";

/** A request that has waited this long is told that the erasure goes on. */
const PATIENCE_MS = 20_000;

const SESSIONS_PER_SHARD = 5;
const MAX_LEFT = 100;

const PROGRESS = "erasure";

interface Progress extends Omit<Erasure, "status"> {
  /** Names the latest request for it. */
  request: string;
  /** By then, a session that a crash cut off before the erasure began has been recovered. */
  recoveredAt: number;
  /** Its place in `STEPS`. */
  step: number;
  /** How far the step has come: in each shard's sessions, or in the OAuth grants. */
  places?: (Place | undefined)[];
  cursor?: string;
}

/** Changes `progress`, and says whether it is done. Otherwise it is taken again. */
type Step = (log: Log, progress: Progress) => Promise<boolean>;

/**
 * The logs are gone through twice. The first round stops their work. The second finds what has
 * ended since, and sessions that were too new to be listed.
 */
const STEPS: Step[] = [
  withdrawKey,
  revokeOAuth,
  discardSessions,
  discardCalls,
  letSettle,
  discardSessions,
  discardCalls,
  eraseRecords,
  disconnect,
];

/** The requests that wait for each log's erasure. */
const waiting = new WeakMap<Log, PromiseWithResolvers<Erasure>>();

export const ownerErasureOperations = {
  /** An erasure that is under way starts over, to take in what has been stored since it began. */
  async eraseOwner(log: Log, owner: string): Promise<Erasure> {
    const {
      erased = { sessions: 0, calls: 0, connections: 0, oauthGrants: 0 },
      recoveredAt = Date.now() + log.runtime.limits.recoveryMs,
    } = progressOf(log) ?? {};
    save(log, { owner, erased, left: [], request: randomHex(8), recoveredAt, step: 0 });
    const { promise } = waiting.getOrInsertComputed(log, () => Promise.withResolvers());
    return Promise.resolve(within(PATIENCE_MS, promise)).catch(() => ({
      owner,
      status: "erasing",
      erased: progressOf(log)?.erased ?? erased,
      left: [],
    }));
  },
};

/** For the alarm. If this throws, the step is taken again later. */
export async function continueErasure(log: Log): Promise<void> {
  const progress = progressOf(log) as Progress;
  const isDone = await STEPS[progress.step]?.(log, progress);
  const { owner, erased, left, request, recoveredAt } = progress;
  const latest = progressOf(log) as Progress;
  if (latest.request !== request) return save(log, { ...latest, erased });
  if (!isDone) return save(log, progress);
  if (progress.step < STEPS.length - 1) {
    return save(log, { owner, erased, left, request, recoveredAt, step: progress.step + 1 });
  }
  const requests = waiting.get(log);
  waiting.delete(log);
  await forget(log, owner);
  requests?.resolve({ owner, status: left.length > 0 ? "incomplete" : "erased", erased, left });
}

function progressOf({ store }: Log): Progress | undefined {
  return store.values.get(PROGRESS);
}

function save({ store, agenda }: Log, progress: Progress): void {
  const earliest = STEPS[progress.step] === letSettle ? progress.recoveredAt : 0;
  store.commit(() => {
    store.values.put(PROGRESS, progress);
    agenda.wakeAt(ERASURE_ENTRY, Math.max(earliest, Date.now()));
  });
}

async function withdrawKey({ env }: Log, { owner }: Progress): Promise<boolean> {
  if (isStoredKey(owner)) await askKeys(env, keyShard(owner), "withdrawKey", owner);
  return true;
}

async function revokeOAuth({ env }: Log, progress: Progress): Promise<boolean> {
  const { count, cursor } = await revokeGrants(progress.owner, env, progress.cursor);
  progress.erased.oauthGrants += count;
  progress.cursor = cursor;
  return cursor === undefined;
}

async function discardSessions(log: Log, progress: Progress): Promise<boolean> {
  const { owner, places = [] } = progress;
  const found = await Promise.all(
    SHARDS.map((shard) => {
      const query = { owner, after: places[shard], count: SESSIONS_PER_SHARD };
      return askDirectory(log.env, shard, "sessionsOf", query);
    }),
  );
  const logs = found.flat().map(([, name]) => name);
  if (!(await discard(log, progress, logs))) return false;
  progress.places = found.map((some, shard) => some.at(-1) ?? places[shard]);
  return found.every((some) => some.length < SESSIONS_PER_SHARD);
}

function discardCalls(log: Log, progress: Progress): Promise<boolean> {
  return discard(log, progress, callerLogs(progress.owner));
}

async function discard({ env }: Log, progress: Progress, logs: string[]): Promise<boolean> {
  const isFirstRound = progress.step < STEPS.indexOf(letSettle);
  const { sessions, calls, left, hasMore } = sum(
    await Promise.all(logs.map((name) => askDiscard(env, name, "discard", { name, isFirstRound }))),
  );
  progress.erased.sessions += sessions;
  progress.erased.calls += calls;
  const byCall = new Map([...progress.left, ...left].map((one) => [one.callId, one]));
  progress.left = [...byCall.values()].slice(0, MAX_LEFT);
  return !hasMore;
}

/** By default, long enough for a run that has just begun, or been recovered, to be listed. */
async function letSettle({ runtime }: Log, progress: Progress): Promise<boolean> {
  await pause(4 * runtime.limits.retryDelayMs);
  progress.left = [];
  return true;
}

async function eraseRecords({ env }: Log, { owner, left }: Progress): Promise<boolean> {
  // What is left will report its usage again, which must not then be counted twice.
  const operation = left.length > 0 ? "expireDeletedOf" : "eraseOwner";
  const answers = SHARDS.map((shard) => askDirectory(env, shard, operation, owner));
  return (await Promise.all(answers)).every(Boolean);
}

/** It comes last, since a call that was under way may have needed its token. */
async function disconnect(log: Log, progress: Progress): Promise<boolean> {
  const dropped = await vaultOperations.dropCredentials(log);
  progress.erased.connections += dropped;
  return true;
}

/** Which issuer an ID belongs to is kept, as hashes: another issuer's user may depend on it. */
async function forget(log: Log, owner: string): Promise<void> {
  const { store, agenda } = log;
  if (!hasIssuers(log)) return log.erase(FOR_GOOD, ownerLog(owner));
  store.commit(() => {
    for (const [key] of [...store.values.list()]) store.values.delete(key);
    agenda.remove(ERASURE_ENTRY);
  });
}
