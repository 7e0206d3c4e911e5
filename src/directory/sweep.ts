// Catching up after a deploy. An idle log has no alarm, so it would never learn that `retention` has
// been set, that a tool now has `reconcile`, or that its open calls need new claims. The directory
// knows where those logs are, and each shard goes through its own and has them revisit their jobs.

import { callerLogs, locateCall } from "../objects/addresses.ts";
import { asker } from "../objects/rpc.ts";
import type { Env } from "../util/env.ts";
import { nextTryAt } from "../util/time.ts";

/** With the requests of the logs that it wakes, this stays far below the platform's limit. */
const LOGS_PER_STEP = 20;

const RETRY_MS = 10_000;

/** For this long after an upgrade, a write that it cut off may not have been recovered and listed. */
const UPGRADE_MS = 10 * 60 * 1000;
const RECENT_SESSIONS = 10;

export interface Deploy {
  /** Changes whenever stored work needs to be looked at again. */
  signature: string;
  hasRetention: boolean;
}

/** A shard's progress. */
interface Sweep extends Deploy {
  startedAt: number;
  /** The table that is being gone through, and the last key that is done. Absent at the end. */
  at?: { table: "calls" | "sessions"; after: string };
  /** Some log could not be reached, so there will be another round. */
  hasMissed?: boolean;
  /** Every shard is through its waiting calls. */
  isCaughtUp?: boolean;
}

/** The operations of `sessions/operations/upkeep.ts`, which lies above this folder. */
export const askLogs = asker<{
  revisit(log: never, nothing: undefined): void;
  revisitOwner(log: never, owner: string): void;
}>("SESSIONS");

export function revisitOwner(env: Env, owner: string): Promise<void> {
  return askLogs(env, callerLogs(owner)[0] as string, "revisitOwner", owner);
}

export const sweepOperations = {
  isCaughtUp({ kv }: DurableObjectStorage, signature: string): boolean {
    const sweep = kv.get<Sweep>("sweep");
    return sweep?.signature === signature && sweep.isCaughtUp === true;
  },

  markCaughtUp({ kv }: DurableObjectStorage, signature: string): void {
    const sweep = kv.get<Sweep>("sweep");
    if (sweep?.signature === signature) kv.put("sweep", { ...sweep, isCaughtUp: true });
  },

  /** Gives the owner's logs with waiting calls that are still to come, or `null` if nobody's are. */
  startSweep(storage: DurableObjectStorage, asked: Deploy & { owner: string }): string[] | null {
    const { owner, ...deploy } = asked;
    let sweep = storage.kv.get<Sweep>("sweep");
    if (sweep?.signature !== deploy.signature) {
      sweep = { ...deploy, startedAt: Date.now(), at: { table: "calls", after: "" } };
      skipEmpty(storage.sql, sweep);
      storage.kv.put("sweep", sweep);
      if (sweep.at) storage.setAlarm(Date.now());
    }
    const cutOff = logsCutOff(storage, owner);
    if (sweep.at?.table !== "calls" && !sweep.hasMissed) return cutOff;
    const statement = "SELECT id FROM calls WHERE owner = ? AND id > ?";
    const after = sweep.hasMissed ? "" : sweep.at?.after;
    const rows = storage.sql.exec<{ id: string }>(statement, owner, after).toArray();
    return [...rows.map(({ id }) => locateCall(id).log), ...(cutOff ?? [])];
  },
};

/** Format 1 had no claims. Gives the logs in which its last writes may be, or `null` if that is over. */
function logsCutOff({ kv, sql }: DurableObjectStorage, owner: string): string[] | null {
  if (Date.now() > (kv.get<number>("upgradedAt") ?? 0) + UPGRADE_MS) return null;
  const statement =
    "SELECT log FROM sessions WHERE owner = ? ORDER BY period DESC, at DESC LIMIT ?";
  const sessions = sql.exec<{ log: string }>(statement, owner, RECENT_SESSIONS).toArray();
  return [...callerLogs(owner), ...sessions.map(({ log }) => log)];
}

/** One step, for the shard's alarm. */
export async function continueSweep(storage: DurableObjectStorage, env: Env): Promise<void> {
  const sweep = storage.kv.get<Sweep>("sweep");
  if (!sweep?.at) return;
  const rows = nextRows(storage.sql, sweep);
  const logs = new Set(
    rows.map(({ key }) => (sweep.at?.table === "calls" ? locateCall(key).log : key)),
  );
  const owners = new Set(sweep.hasRetention ? rows.map(({ owner }) => owner) : []);
  const results = await Promise.allSettled([
    ...logs.values().map((log) => askLogs(env, log, "revisit", undefined)),
    ...owners.values().map((owner) => revisitOwner(env, owner)),
  ]);
  // Another deploy may have begun a sweep of its own meanwhile.
  const current = storage.kv.get<Sweep>("sweep") as Sweep;
  if (current.startedAt !== sweep.startedAt) return void (await storage.setAlarm(Date.now()));

  sweep.isCaughtUp = current.isCaughtUp;
  sweep.hasMissed ||= results.some(({ status }) => status === "rejected");
  sweep.at.after = rows.at(-1)?.key ?? sweep.at.after;
  skipEmpty(storage.sql, sweep);
  const startsOver = !sweep.at && sweep.hasMissed;
  if (startsOver) Object.assign(sweep, { at: { table: "calls", after: "" }, hasMissed: false });
  storage.kv.put("sweep", sweep);
  if (sweep.at)
    await storage.setAlarm(startsOver ? nextTryAt(sweep.startedAt, RETRY_MS) : Date.now());
}

function nextRows(sql: SqlStorage, { at }: Sweep): { key: string; owner: string }[] {
  const key = at?.table === "calls" ? "id" : "log";
  const statement = `SELECT ${key} AS key, owner FROM ${at?.table} WHERE ${key} > ? ORDER BY ${key} LIMIT ?`;
  return sql.exec<{ key: string; owner: string }>(statement, at?.after, LOGS_PER_STEP).toArray();
}

/** Moves on past tables that have no more rows. Sessions matter only to `retention`. */
function skipEmpty(sql: SqlStorage, sweep: Sweep): void {
  while (sweep.at && nextRows(sql, sweep).length === 0) {
    const hasNext = sweep.at.table === "calls" && sweep.hasRetention;
    sweep.at = hasNext ? { table: "sessions", after: "" } : undefined;
  }
}
