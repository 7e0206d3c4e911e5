// A shard's share of the calls that wait.

import type { WaitingStatus } from "../api/waiting.ts";
import { covers } from "../auth/grants.ts";
import type { Owned, Reach } from "../auth/tenants.ts";
import { type Condition, reachIn, where } from "./filing.ts";
import { oldestFirst, type Scanning } from "./scan.ts";

export type CallListing = {
  id: string;
  /** Absent once the call no longer waits. */
  status?: WaitingStatus;
  at: number;
  tool: string;
  /** Of its input, so that a page can be sized before it is read. */
  size: number;
};

export interface OwnedCall extends Owned {
  tool: string;
}

/** Calls of `owner`, and of others, by tool. A tool is a name, or the start of one and `*`. */
export interface CallFilter {
  reach: Reach;
  owner: string;
  ownTools: string[];
  othersTools: string[];
}

export function passes(filter: CallFilter, { owner, tool }: OwnedCall): boolean {
  const tools = owner === filter.owner ? filter.ownTools : filter.othersTools;
  return tools.some((pattern) => covers(pattern, tool));
}

export function updateInbox(sql: SqlStorage, { owner, tenant }: Owned, call: CallListing): void {
  const { id, status, at, tool, size } = call;
  if (!status) {
    sql.exec("DELETE FROM calls WHERE id = ?", id);
    return;
  }
  sql.exec(
    `INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT DO UPDATE SET status = excluded.status WHERE status != excluded.status`,
    ...[id, status, at, owner, tool, size, tenant],
  );
}

/** The oldest calls of each status that pass the filter. */
export function findWaiting(
  { sql }: DurableObjectStorage,
  query: Scanning & { filter: CallFilter; statuses: readonly WaitingStatus[] },
): CallListing[] {
  const { filter, statuses, from, count } = query;
  let found: (CallListing & Owned)[] = [];
  for (const [index, [condition, ...values]] of indexesFor(sql, filter)) {
    for (const status of statuses) {
      // Once the page is full, only older calls can still join it.
      const until = found[count - 1]?.at ?? Number.MAX_SAFE_INTEGER;
      const rows = sql.exec<Required<CallListing> & { owner: string }>(
        `SELECT * FROM calls INDEXED BY ${index} WHERE ${condition} AND status = ? AND (at, id) >= (?, ?) AND at <= ? ORDER BY at, id LIMIT ?`,
        ...[...values, status, ...from, until, count],
      );
      const byId = new Map([...found, ...rows].map((call) => [call.id, call]));
      found = [...byId.values()]
        .filter((call) => passes(filter, call))
        .sort(oldestFirst)
        .slice(0, count);
    }
  }
  return found;
}

/** Indexes, each with a condition, that together find what passes the filter and no more. */
function indexesFor(sql: SqlStorage, filter: CallFilter): [index: string, Condition][] {
  const { reach, owner, othersTools } = filter;
  const inReach = reachIn("calls", reach);
  if (othersTools.includes("*")) return [["calls_by_status", inReach]];
  const tools = new Set(othersTools.flatMap((pattern) => toolsMatching(sql, inReach, pattern)));
  return [
    ["calls_by_owner", where(["owner = ?", owner], reach !== "all" && inReach)],
    ...Array.from(tools, (tool): [string, Condition] => [
      "calls_by_tool",
      where(inReach, ["tool = ?", tool]),
    ]),
  ];
}

/** Steps through the index from one name to the next, reading one row for each. */
function toolsMatching(
  sql: SqlStorage,
  [inReach, ...values]: Condition,
  pattern: string,
): string[] {
  if (!pattern.endsWith("*")) return [pattern];
  const tools: string[] = [];
  for (let from = pattern.slice(0, -1); ; from = `${tools.at(-1)} `) {
    const next = `SELECT tool FROM calls WHERE ${inReach} AND tool >= ? ORDER BY tool LIMIT 1`;
    const tool = sql.exec<{ tool: string }>(next, ...values, from).toArray()[0]?.tool;
    if (tool === undefined || !covers(pattern, tool)) return tools;
    tools.push(tool);
  }
}
