// Lists across logs: ask every directory shard for its share, and merge.

import {
  createPager,
  decodeCursor,
  encodeCursor,
  type PageRequest,
  type Pager,
} from "../api/paging.ts";
import type { Answers, HistoryEntry, Page, Session } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import type { Reach } from "../auth/tenants.ts";
import { SHARDS } from "../objects/addresses.ts";
import { roundUsd } from "../runs/spending.ts";
import type { Env } from "../util/env.ts";
import type { HistoryFilter } from "./history.ts";
import type { CallFilter } from "./inbox.ts";
import { askDirectory } from "./object.ts";
import { oldestFirst, type Place, type Scanned, type Scanning } from "./scan.ts";
import type { SessionFilter } from "./sessions.ts";
import {
  addCounts,
  byKey,
  type Counts,
  MAX_USAGE_ROWS,
  NO_COUNTS,
  type UsageQuery,
} from "./usage.ts";

/** Most recently used first. */
export async function listSessions(
  env: Env,
  filter: SessionFilter & { reach: Reach },
  page: PageRequest,
): Promise<Page<"sessions", Session>> {
  const { items, nextCursor } = await newestFirst(page, (shard, scanning) =>
    askDirectory(env, shard, "sessions", { ...filter, ...scanning }),
  );
  return { sessions: items, nextCursor };
}

/** Newest first. */
export async function listHistory(
  env: Env,
  filter: HistoryFilter & { visible: CallFilter },
  page: PageRequest,
): Promise<Page<"calls", HistoryEntry>> {
  const { items, nextCursor } = await newestFirst(page, (shard, scanning) =>
    askDirectory(env, shard, "history", { ...filter, ...scanning }),
  );
  return { calls: items, nextCursor };
}

async function newestFirst<Item>(
  { limit, cursor }: PageRequest,
  ask: (shard: number, scanning: Scanning) => Promise<Scanned<Item>>,
): Promise<Pager<Item>> {
  const from = decodeCursor<Place>(cursor, ["number", "string"]) ?? [Number.MAX_SAFE_INTEGER, ""];
  const askAll = (count: number): Promise<Scanned<Item>[]> =>
    Promise.all(SHARDS.map((shard) => ask(shard, { from, count })));
  // A page is usually spread over the shards, so each is first asked for about twice its share.
  const some = Math.min(Math.ceil((2 * limit) / SHARDS.length) + 2, limit);
  const shares = await askAll(some);
  const page = merge(shares, limit);
  const hasMore = shares.some(({ found, next }) => next && found.length === some);
  return page.items.length < limit && hasMore ? merge(await askAll(limit), limit) : page;
}

/** The page ends where the first shard stopped looking, since that one may have more to show there. */
function merge<Item>(shares: Scanned<Item>[], limit: number): Pager<Item> {
  const rows = shares.flatMap(({ found, next }) => (next ? [...found, next] : found));
  const pager = createPager<Item>(limit);
  for (const row of rows.sort(oldestFirst).reverse()) {
    const place = [row.at, row.id];
    if ("item" in row) pager.offer(place, () => row.item as Item, 0);
    else pager.nextCursor = encodeCursor(place);
    if (pager.nextCursor) break;
  }
  return pager;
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

/** In the order of their keys. */
export async function listUsage(
  env: Env,
  query: UsageQuery,
  cursor?: string,
): Promise<Answers["UsageReport"]> {
  const [from = ""] = decodeCursor<[string]>(cursor, ["string"]) ?? [];
  const sums = new Map<string, Counts>();
  await Promise.all(
    SHARDS.map(async (shard) => {
      for (const [key, counts] of await askDirectory(env, shard, "usage", { ...query, from })) {
        addCounts(sums.getOrInsert(key, { ...NO_COUNTS }), counts);
      }
    }),
  );
  const sorted = [...sums].sort(byKey);
  const rows = sorted.slice(0, MAX_USAGE_ROWS).map(([key, counts]) => {
    const { usd, unpricedTokens, calls, errors, timed, ms, ...rest } = counts;
    const latencyMs = timed > 0 ? Math.round(ms / timed) : undefined;
    return {
      key,
      ...rest,
      usd: roundUsd(usd),
      unpricedTokens: unpricedTokens || undefined,
      ...(query.by === "tool" && { calls, errors, latencyMs }),
    };
  });
  const next = sorted[MAX_USAGE_ROWS];
  return { rows, nextCursor: next && encodeCursor([next[0]]) };
}
