// Lists across logs: ask every directory shard for a page, and merge.

import type { CallDetail, Page, Session } from "../api/types.ts";
import type { Scope } from "../calls/request.ts";
import { logException } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";
import { DIRECTORY_SHARDS, locateCall } from "./addresses.ts";
import type { Place, WaitingStatus } from "./directory.ts";
import { createPager, decodeCursor, type PageRequest } from "./paging.ts";
import { askDirectory, askLog } from "./rpc.ts";

const SHARDS = Array.from({ length: DIRECTORY_SHARDS }, (_, shard) => shard);

/** Most recently used first. */
export async function listSessions(
  env: Env,
  owner: string,
  { limit, cursor }: PageRequest,
): Promise<Page<"sessions", Session>> {
  const from = decodeCursor<Place>(cursor, ["number", "string"]) ?? [Number.MAX_SAFE_INTEGER, ""];
  const query = { owner, from, count: limit + 1 };
  const found = await Promise.all(
    SHARDS.map((shard) => askDirectory(env, shard, "sessions", query)),
  );
  const pager = createPager<Session>(limit);
  for (const { at, id, session } of found.flat().sort(oldestFirst).reverse()) {
    pager.offer([at, id], () => session, 0);
  }
  return { sessions: pager.items, nextCursor: pager.nextCursor };
}

/** Oldest first. Each call is read from its log, so one that has just been decided is not shown. */
export async function listInbox(
  { caller, env }: Scope,
  statuses: WaitingStatus[],
  { limit, cursor }: PageRequest,
): Promise<Page<"calls", CallDetail>> {
  const from = decodeCursor<Place>(cursor, ["number", "string"]) ?? [0, ""];
  const query = { caller, statuses, from, count: limit + 1 };
  const found = await Promise.all(SHARDS.map((shard) => askDirectory(env, shard, "calls", query)));
  const pager = createPager<string>(limit);
  for (const { at, id, size } of found.flat().sort(oldestFirst)) {
    pager.offer([at, id], () => id, size);
  }

  const byLog = Map.groupBy(pager.items, (callId) => locateCall(callId).log);
  const read = await Promise.all(
    Array.from(byLog, ([log, callIds]) =>
      // One log that cannot be read must not hide all the others.
      askLog(env, log, "readWaiting", callIds).catch((error: unknown) => {
        logException(error, env, { callId: callIds[0] });
        return [];
      }),
    ),
  );
  const current = read.flat().filter((call) => statuses.includes(call.status as WaitingStatus));
  const byId = new Map(current.map((call) => [call.callId, call]));
  return {
    calls: pager.items.flatMap((callId) => byId.get(callId) ?? []),
    nextCursor: pager.nextCursor,
  };
}

function oldestFirst(a: { at: number; id: string }, b: { at: number; id: string }): number {
  return a.at - b.at || (a.id < b.id ? -1 : 1);
}
