// Lists across logs: ask every directory shard for a page, and merge.

import { createPager, decodeCursor, type PageRequest, type Pager } from "../api/paging.ts";
import type { Page, Session } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { SHARDS } from "../objects/addresses.ts";
import type { Env } from "../util/env.ts";
import { askDirectory, type CallFilter, oldestFirst, type Place } from "./object.ts";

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

/** The IDs of waiting calls, oldest first. */
export async function listWaiting(
  env: Env,
  filter: CallFilter,
  statuses: readonly WaitingStatus[],
  { limit, cursor }: PageRequest,
): Promise<Pager<string>> {
  const from = decodeCursor<Place>(cursor, ["number", "string"]) ?? [0, ""];
  const query = { filter, statuses, from, count: limit + 1 };
  const found = await Promise.all(SHARDS.map((shard) => askDirectory(env, shard, "calls", query)));
  const pager = createPager<string>(limit);
  for (const { at, id, size } of found.flat().sort(oldestFirst)) {
    pager.offer([at, id], () => id, size);
  }
  return pager;
}
