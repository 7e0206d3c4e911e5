// A shard's share of history. An entry is one row, whose key follows from its call, so a report
// that arrives twice lists nothing twice.

import type { CallStatus, HistoryEntry } from "../api/types.ts";
import { covers } from "../auth/grants.ts";
import { inReach, type Owned } from "../auth/tenants.ts";
import { isoTime } from "../util/time.ts";
import { reachIn, where } from "./filing.ts";
import { type CallFilter, passes } from "./inbox.ts";
import { type Place, type Scanned, type Scanning, scan } from "./scan.ts";

export type HistoryRow = {
  /** When the call was made, and its ID. */
  at: number;
  id: string;
  tool: string;
  status: CallStatus;
  /** How long it ran. */
  ms: number | null;
  /** When its job last changed, so that a report that was overtaken changes nothing. */
  changed: number;
  /** `EntryDetail`. */
  json: string;
};

export type EntryDetail = Pick<
  HistoryEntry,
  "sessionId" | "runId" | "agent" | "traceId" | "endedAt" | "error" | "decisions" | "input"
>;

/** Both ends are included. */
export interface TimeRange {
  since?: number;
  until?: number;
}

export interface HistoryFilter extends TimeRange {
  /** A name, or the start of one and `*`. */
  tool?: string;
  owner?: string;
  status?: CallStatus;
  decidedBy?: string;
}

type Row = HistoryRow & Required<Owned>;

export function updateHistory(sql: SqlStorage, { owner, tenant }: Owned, row: HistoryRow): void {
  const { at, id, tool, status, ms, changed, json } = row;
  sql.exec(
    `INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
     SET status = excluded.status, ms = excluded.ms, changed = excluded.changed, json = excluded.json
     WHERE changed <= excluded.changed AND (status, json) != (excluded.status, excluded.json)`,
    ...[tenant, at, id, owner, tool, status, ms, changed, json],
  );
}

/** Newest first. */
export function findHistory(
  { sql }: DurableObjectStorage,
  query: Scanning & HistoryFilter & { visible: CallFilter },
): Scanned<HistoryEntry> {
  const { visible, tool = "*", owner, status, decidedBy, since = 0, until = Infinity } = query;

  function read(from: Place, limit: number): Iterable<Row> {
    const start = from[0] > until ? [until + 1, ""] : from;
    const [condition, ...values] = where(reachIn("history", visible.reach), [
      "at >= ? AND (at, id) <= (?, ?)",
      since,
      ...start,
    ]);
    const statement = `SELECT * FROM history WHERE ${condition} ORDER BY at DESC, id DESC LIMIT ?`;
    return sql.exec<Row>(statement, ...values, limit);
  }

  return scan(query, read, (row) => {
    const isWanted =
      (!owner || row.owner === owner) &&
      (!status || row.status === status) &&
      covers(tool, row.tool) &&
      passes(visible, row);
    const entry = isWanted ? entryOf(row) : undefined;
    if (!entry || !inReach(visible.reach, entry)) return undefined;
    return !decidedBy || entry.decisions?.some(({ by }) => by === decidedBy) ? entry : undefined;
  });
}

function entryOf({ id, tool, status, owner, tenant, at, ms, json }: Row): HistoryEntry {
  const detail: EntryDetail = JSON.parse(json);
  return {
    callId: id,
    tool,
    status,
    owner,
    tenant: tenant || undefined,
    createdAt: isoTime(at),
    durationMs: ms ?? undefined,
    ...detail,
    decision: detail.decisions?.at(-1),
  };
}
