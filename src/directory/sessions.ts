// A shard's share of the list of sessions.

import type { RunStatus, Session } from "../api/types.ts";
import type { Reach } from "../auth/tenants.ts";
import { reachIn, where } from "./filing.ts";
import { type Place, type Scanned, type Scanning, scan } from "./scan.ts";

/**
 * The indexes hold a session's time only to this precision, so that most turns of a conversation
 * write no index row. It is part of the stored format.
 */
export const PERIOD_MS = 10 * 60 * 1000;

export interface SessionFilter {
  owner?: string;
  agent?: string;
  status?: RunStatus;
  /** Of its last use. */
  since?: number;
  /** Words that its title must all contain, in any letter case. */
  q?: string;
}

interface StoredSession {
  session: Session;
  /** When the run that it describes last changed. */
  runAt: string;
}

type Row = { id: string; at: number; tenant: string; json: string };

/** Jobs report in any order. Only the latest run's report has a run's fields, and the first's a title. */
export function updateSession(sql: SqlStorage, log: string, tenant: string, update: Session): void {
  const [row] = sql.exec<Row>("SELECT * FROM sessions WHERE log = ? AND at >= 0", log).toArray();
  const known: StoredSession = row ? JSON.parse(row.json) : { session: update, runAt: "" };
  const isNewerRun = update.runId !== undefined && update.updatedAt >= known.runAt;
  const session = {
    ...(isNewerRun ? update : known.session),
    title: update.title ?? titleOf(known.session),
    createdAt: [known.session.createdAt, update.createdAt].sort()[0],
    updatedAt: [known.session.updatedAt, update.updatedAt].sort()[1] as string,
  };
  const json = JSON.stringify({ session, runAt: isNewerRun ? update.updatedAt : known.runAt });
  if (json === row?.json) return;
  const at = Date.parse(session.updatedAt);
  if (row?.tenant === tenant && periodOf(row.at) === periodOf(at)) {
    sql.exec("UPDATE sessions SET at = ?, json = ? WHERE log = ?", at, json, log);
  } else {
    const values = [log, session.owner, at, json, tenant, periodOf(at)];
    sql.exec("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)", ...values);
  }
}

/** Most recently used first. */
export function findSessions(
  { sql }: DurableObjectStorage,
  query: Scanning & SessionFilter & { reach: Reach },
): Scanned<Session> {
  const { reach, owner, agent, status, since = 0, q = "" } = query;
  const words = folded(q).split(/\s+/);

  function read([at, id]: Place, limit: number): Iterable<Row> {
    const [condition, ...values] = where(
      owner !== undefined && ["owner = ?", owner],
      (owner === undefined || reach !== "all") && reachIn("sessions", reach),
      ["period BETWEEN ? AND ?", periodOf(since), periodOf(at)],
      ["at >= max(?, 0) AND (at, log) <= (?, ?)", since, at, id],
    );
    const index = owner === undefined ? "sessions_by_tenant" : "sessions_by_owner";
    const statement = `SELECT log AS id, at, tenant, json FROM sessions INDEXED BY ${index}
      WHERE ${condition} ORDER BY period DESC, at DESC, log DESC LIMIT ?`;
    return sql.exec<Row>(statement, ...values, limit);
  }

  return scan(query, read, ({ tenant, json }) => {
    const { session }: StoredSession = JSON.parse(json);
    const title = titleOf(session);
    const isWanted =
      (!agent || session.agent === agent) &&
      (!status || session.status === status) &&
      words.every((word) => folded(title ?? "").includes(word));
    return isWanted ? { ...session, title, tenant: tenant || undefined } : undefined;
  });
}

/** Leaves of its row only whose it is. No list shows a session whose time is negative. */
export function hideSession({ sql }: DurableObjectStorage, log: string): void {
  sql.exec("UPDATE sessions SET at = -1, json = '' WHERE log = ?", log);
}

/** The logs of an owner's sessions, each with its period, in the order of their index. */
export function sessionsOf(
  { sql }: DurableObjectStorage,
  { owner, after = [-1, ""], count }: { owner: string; after?: Place; count: number },
): Place[] {
  const statement = `SELECT period, log FROM sessions INDEXED BY sessions_by_owner
    WHERE owner = ? AND (period, log) > (?, ?) ORDER BY period, log LIMIT ?`;
  return [...sql.exec(statement, owner, ...after, count).raw<Place>()];
}

/** Format 1 listed no title. */
function titleOf({ title, preview }: Session): string | undefined {
  return title ?? preview;
}

function folded(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

function periodOf(at: number): number {
  return Math.floor(at / PERIOD_MS);
}
