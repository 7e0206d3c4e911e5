// Which Durable Object holds what. All of this is part of the stored format.

import { ApiError } from "../api/errors.ts";
import { storedName } from "../auth/ids.ts";
import { randomHex, sha256 } from "../util/hash.ts";

const LOGS_PER_CALLER = 16;
export const DIRECTORY_SHARDS = 8;
export const SHARDS = Array.from({ length: DIRECTORY_SHARDS }, (_, shard) => shard);

const CALL_ID = /^call_([\da-f]{32})_([\da-z]{1,6})_[\da-f]{12}$/;

/** The owner is part of every name, so no ID that a caller chooses can reach another's log. */
function logName(kind: string, owner: string, ...parts: (string | number)[]): string {
  return sha256(JSON.stringify([kind, storedName(owner), ...parts])).slice(0, 32);
}

export function sessionLog(owner: string, sessionId: string): string {
  return logName("session", owner, sessionId);
}

/** The log of a direct call outside a session. `digest` is of its key, or of its tool and input. */
export function callerLog(owner: string, digest: string): string {
  return logName("caller", owner, bucket(digest, LOGS_PER_CALLER));
}

/** It holds no job, but what spans an owner's logs. Erasing the owner empties it. */
export function ownerLog(owner: string): string {
  return logName("owner", owner);
}

/** The same for a tenant, or for all callers who have none. */
export function tenantLog(tenant: string | undefined): string {
  return logName("tenant", "", tenant ?? "");
}

/** It holds the tool contracts that have this digest, for every session. */
export function toolsetLog(id: string): string {
  return logName("toolset", "", id);
}

export function callerLogs(owner: string): string[] {
  return Array.from({ length: LOGS_PER_CALLER }, (_, number) => logName("caller", owner, number));
}

export function directoryShard(log: string): number {
  return bucket(log, DIRECTORY_SHARDS);
}

/** The `Directory` objects that hold keys, apart from those of the lists. */
export const KEY_SHARDS = SHARDS.map((shard) => `keys ${shard}`);

export function keyShard(caller: string): string {
  return KEY_SHARDS[bucket(sha256(caller), KEY_SHARDS.length)] as string;
}

function bucket(hex: string, count: number): number {
  return Number.parseInt(hex.slice(0, 4), 16) % count;
}

export function callIdPrefix(log: string): string {
  return `call_${log}_`;
}

/** A call's ID says which log and which job hold it. The random end keeps IDs unique when a deleted session's name is used again. */
export function newCallId(log: string, job: number): string {
  return `${callIdPrefix(log)}${job.toString(36)}_${randomHex(6)}`;
}

/** In place of a job's number, in the ID of a call that had it before its job was made. */
export const JOB_BY_KEY = 0;

export function isCallId(text: string): boolean {
  return CALL_ID.test(text);
}

export function locateCall(callId: string): { log: string; job: number } {
  const [, log, job] = CALL_ID.exec(callId) ?? [];
  if (!log || !job) throw noSuchCall();
  return { log, job: Number.parseInt(job, 36) };
}

export function noSuchSession(): ApiError {
  return new ApiError("not_found", "There is no such session.");
}

export function noSuchCall(): ApiError {
  return new ApiError(
    "not_found",
    "There is no such call. A read is kept only if it named a session or had to wait.",
  );
}
