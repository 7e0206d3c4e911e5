// One shard of the lists that span logs. It is only an index: the logs feed it, and have the truth.
import type { Session } from "../api/types.ts";
import { type Caller, maySeeCall } from "../auth/grants.ts";
import { callIdPrefix } from "./addresses.ts";
import { DIRECTORY_FORMAT, migrate, storedVersion } from "./format.ts";

export type WaitingStatus = "pending" | "unknown";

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

export function openDirectory(storage: DurableObjectStorage): SqlStorage {
  migrate(storage, DIRECTORY_FORMAT, storedVersion(storage.sql));
  return storage.sql;
}

export const directoryOperations = {
  /** Safe to repeat. */
  update(
    sql: SqlStorage,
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
          ...[id, status, at, owner, tool, size],
        );
      }
    }
  },

  remove(sql: SqlStorage, log: string): void {
    const prefix = callIdPrefix(log);
    sql.exec("DELETE FROM sessions WHERE log = ?", log);
    sql.exec("DELETE FROM calls WHERE id >= ? AND id < ?", prefix, `${prefix}~`);
  },

  /** Most recently used first. */
  sessions(
    sql: SqlStorage,
    { owner, from, count }: { owner: string; from: Place; count: number },
  ): SessionListing[] {
    const rows = sql.exec<{ log: string; at: number; json: string }>(
      "SELECT log, at, json FROM sessions WHERE owner = ? AND (at, log) <= (?, ?) ORDER BY at DESC, log DESC LIMIT ?",
      ...[owner, ...from, count],
    );
    return rows
      .toArray()
      .map(({ log, at, json }) => ({ id: log, at, session: JSON.parse(json).session }));
  },

  /** The oldest calls of each status that the caller may see. */
  calls(
    sql: SqlStorage,
    query: { caller: Caller; statuses: WaitingStatus[]; from: Place; count: number },
  ): CallListing[] {
    return query.statuses.flatMap((status) => {
      const rows = sql.exec<Required<CallListing>>(
        "SELECT * FROM calls WHERE status = ? AND (at, id) >= (?, ?) ORDER BY at, id",
        ...[status, ...query.from],
      );
      const visible = Iterator.from(rows[Symbol.iterator]()).filter((call) =>
        maySeeCall(query.caller, call),
      );
      return visible.take(query.count).toArray();
    });
  },
};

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
