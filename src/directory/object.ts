// The `Directory` Durable Object: one shard of the lists that span logs. It is only an index. The
// logs have the truth, and feed it through their outboxes.

import { DurableObject } from "cloudflare:workers";
import type { Session } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { covers } from "../auth/grants.ts";
import type { Owned, Reach } from "../auth/tenants.ts";
import { callIdPrefix } from "../objects/addresses.ts";
import { type Migrations, migrate, storedVersion } from "../objects/format.ts";
import { asker, carryOut, type Invoke, type Reply } from "../objects/rpc.ts";
import { keyOperations } from "./keys.ts";
import { continueSweep, sweepOperations } from "./sweep.ts";

const DIRECTORY_FORMAT: Migrations = [
  (sql) =>
    sql.exec(`
      CREATE TABLE sessions (log TEXT PRIMARY KEY, owner TEXT NOT NULL, at INTEGER NOT NULL, json TEXT NOT NULL) WITHOUT ROWID;
      CREATE INDEX sessions_by_owner ON sessions (owner, at);
      CREATE TABLE calls (id TEXT PRIMARY KEY, status TEXT NOT NULL, at INTEGER NOT NULL, owner TEXT NOT NULL, tool TEXT NOT NULL, size INTEGER NOT NULL) WITHOUT ROWID;
      CREATE INDEX calls_by_status ON calls (status, at);
    `),
  (sql) =>
    sql.exec(`
      CREATE INDEX calls_by_owner ON calls (owner, status, at);
      CREATE INDEX calls_by_tool ON calls (tool, status, at);
    `),
];

export type CallListing = {
  id: string;
  /** Absent once the call no longer waits. */
  status?: WaitingStatus;
  at: number;
  owner: string;
  tool: string;
  /** Of its input, so that a page can be sized before it is read. */
  size: number;
};

export interface SessionListing {
  id: string;
  at: number;
  session: Session;
}

interface StoredSession {
  session: Session;
  /** When the run that it describes last changed. */
  runAt: string;
}

/** Where a page begins: a time, and an ID to break ties. */
export type Place = [at: number, id: string];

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

const operations = {
  ...sweepOperations,
  ...keyOperations,

  /** Safe to repeat. */
  update(
    { sql }: DurableObjectStorage,
    { log, session, calls }: { log: string; session?: Session; calls: CallListing[] },
  ): void {
    if (session) updateSession(sql, log, session);
    for (const { id, status, at, owner, tool, size } of calls) {
      if (!status) {
        sql.exec("DELETE FROM calls WHERE id = ?", id);
      } else {
        sql.exec(
          `INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET status = excluded.status WHERE status != excluded.status`,
          id,
          status,
          at,
          owner,
          tool,
          size,
        );
      }
    }
  },

  remove({ sql }: DurableObjectStorage, log: string): void {
    const prefix = callIdPrefix(log);
    sql.exec("DELETE FROM sessions WHERE log = ?", log);
    sql.exec("DELETE FROM calls WHERE id >= ? AND id < ?", prefix, `${prefix}~`);
  },

  /** Most recently used first. */
  sessions(
    { sql }: DurableObjectStorage,
    { owner, from, count }: { owner: string; from: Place; count: number },
  ): SessionListing[] {
    const rows = sql.exec<{ log: string; at: number; json: string }>(
      "SELECT log, at, json FROM sessions WHERE owner = ? AND (at, log) <= (?, ?) ORDER BY at DESC, log DESC LIMIT ?",
      owner,
      ...from,
      count,
    );
    return rows
      .toArray()
      .map(({ log, at, json }) => ({ id: log, at, session: JSON.parse(json).session }));
  },

  /** The oldest calls of each status that pass the filter. */
  calls(
    { sql }: DurableObjectStorage,
    query: { filter: CallFilter; statuses: readonly WaitingStatus[]; from: Place; count: number },
  ): CallListing[] {
    const { filter, statuses, from, count } = query;
    let found: CallListing[] = [];
    for (const [index, condition, ...values] of indexesFor(sql, filter)) {
      for (const status of statuses) {
        // Once the page is full, only older calls can still join it.
        const until = found[count - 1]?.at ?? Number.MAX_SAFE_INTEGER;
        const rows = sql.exec<Required<CallListing>>(
          `SELECT * FROM calls INDEXED BY ${index} WHERE ${condition} AND status = ? AND (at, id) >= (?, ?) AND at <= ? ORDER BY at, id LIMIT ?`,
          ...values,
          status,
          ...from,
          until,
          count,
        );
        const byId = new Map([...found, ...rows].map((call) => [call.id, call]));
        found = [...byId.values()]
          .filter((call) => passes(filter, call))
          .sort(oldestFirst)
          .slice(0, count);
      }
    }
    return found;
  },
};

/** Indexes, each with a condition and its values, that together find what passes the filter and no more. */
function indexesFor(sql: SqlStorage, { owner, othersTools }: CallFilter): string[][] {
  if (othersTools.includes("*")) return [["calls_by_status", "TRUE"]];
  const tools = new Set(othersTools.flatMap((pattern) => toolsMatching(sql, pattern)));
  return [
    ["calls_by_owner", "owner = ?", owner],
    ...Array.from(tools, (tool) => ["calls_by_tool", "tool = ?", tool]),
  ];
}

/** Steps through the index from one name to the next, reading one row for each. */
function toolsMatching(sql: SqlStorage, pattern: string): string[] {
  if (!pattern.endsWith("*")) return [pattern];
  const tools: string[] = [];
  for (let from = pattern.slice(0, -1); ; from = `${tools.at(-1)} `) {
    const next = "SELECT min(tool) AS tool FROM calls WHERE tool >= ?";
    const { tool } = sql.exec<{ tool: string | null }>(next, from).one();
    if (tool === null || !covers(pattern, tool)) return tools;
    tools.push(tool);
  }
}

export function oldestFirst(a: { at: number; id: string }, b: { at: number; id: string }): number {
  return a.at - b.at || (a.id < b.id ? -1 : 1);
}

export const askDirectory = asker<typeof operations>("DIRECTORY");

export class DirectoryObject extends DurableObject {
  #isOpen = false;

  #open(): DurableObjectStorage {
    const { storage } = this.ctx;
    if (this.#isOpen) return storage;
    const version = storedVersion(storage.sql);
    migrate(storage, DIRECTORY_FORMAT, version);
    if (version === 1) storage.kv.put("upgradedAt", Date.now());
    this.#isOpen = true;
    return storage;
  }

  invoke(...request: Parameters<Invoke>): Promise<Reply> {
    return carryOut(operations, () => this.#open(), ...request);
  }

  override alarm(): Promise<void> {
    return continueSweep(this.#open(), this.env);
  }
}

/** Jobs report in any order, and only the latest run's report has the fields of a run. */
function updateSession(sql: SqlStorage, log: string, update: Session): void {
  const [row] = sql
    .exec<{ json: string }>("SELECT json FROM sessions WHERE log = ?", log)
    .toArray();
  const known: StoredSession = row ? JSON.parse(row.json) : { session: update, runAt: "" };
  const isNewerRun = update.runId !== undefined && update.updatedAt >= known.runAt;
  const session = {
    ...(isNewerRun ? update : known.session),
    createdAt: [known.session.createdAt, update.createdAt].sort()[0],
    updatedAt: [known.session.updatedAt, update.updatedAt].sort()[1] as string,
  };
  const json = JSON.stringify({ session, runAt: isNewerRun ? update.updatedAt : known.runAt });
  if (json === row?.json) return;
  const at = Date.parse(session.updatedAt);
  sql.exec("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", log, session.owner, at, json);
}
