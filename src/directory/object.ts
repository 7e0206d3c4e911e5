// The `Directory` Durable Object: one shard of what spans logs. The logs feed it through their
// outboxes. They have the truth, but history and usage stay here when a log is deleted.

import { DurableObject } from "cloudflare:workers";
import type { Session } from "../api/types.ts";
import { partsOf, withoutTenant } from "../auth/ids.ts";
import type { Owned } from "../auth/tenants.ts";
import { callIdPrefix } from "../objects/addresses.ts";
import { type Migrations, migrate, storedVersion } from "../objects/format.ts";
import { asker, carryOut, type Invoke, type Reply } from "../objects/rpc.ts";
import type { Env } from "../util/env.ts";
import {
  eraseOwner,
  expireDeleted,
  expireDeletedOf,
  expireJobs,
  noteDeleted,
  oldestDeleted,
} from "./erasure.ts";
import { refileKeys, tenantToFile } from "./filing.ts";
import { findHistory, type HistoryRow, updateHistory } from "./history.ts";
import { type CallListing, findWaiting, updateInbox } from "./inbox.ts";
import { keyOperations } from "./keys.ts";
import { acceptListener, announce, type Change } from "./listeners.ts";
import { findSessions, hideSession, PERIOD_MS, sessionsOf, updateSession } from "./sessions.ts";
import { continueSweep, sweepOperations } from "./sweep.ts";
import { spendingSince, sumUsage, type UsageRow, updateUsage } from "./usage.ts";

const DIRECTORY_FORMAT: Migrations = [
  (sql) =>
    sql.exec(`
      CREATE TABLE sessions (log TEXT PRIMARY KEY, owner TEXT NOT NULL, at INTEGER NOT NULL, json TEXT NOT NULL) WITHOUT ROWID;
      CREATE INDEX sessions_by_owner ON sessions (owner, at);
      CREATE TABLE calls (id TEXT PRIMARY KEY, status TEXT NOT NULL, at INTEGER NOT NULL, owner TEXT NOT NULL, tool TEXT NOT NULL, size INTEGER NOT NULL) WITHOUT ROWID;
      CREATE INDEX calls_by_status ON calls (status, at);
    `),
  (sql) => {
    sql.exec(`
      DROP INDEX sessions_by_owner;
      ALTER TABLE sessions ADD tenant TEXT NOT NULL DEFAULT '';
      ALTER TABLE sessions ADD period INTEGER NOT NULL DEFAULT 0;
      UPDATE sessions SET period = at / ${PERIOD_MS};
      CREATE INDEX sessions_by_owner ON sessions (owner, period);
      CREATE INDEX sessions_by_tenant ON sessions (tenant, period);
      DROP INDEX calls_by_status;
      ALTER TABLE calls ADD tenant TEXT NOT NULL DEFAULT '';
      CREATE INDEX calls_by_status ON calls (tenant, status, at);
      CREATE INDEX calls_by_owner ON calls (owner, status, at);
      CREATE INDEX calls_by_tool ON calls (tenant, tool, status, at);
      CREATE TABLE history (tenant TEXT, at INTEGER, id TEXT, owner TEXT NOT NULL, tool TEXT NOT NULL, status TEXT NOT NULL, ms INTEGER, changed INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (tenant, at, id)) WITHOUT ROWID;
      CREATE TABLE usage (tenant TEXT, day INTEGER, owner TEXT, id TEXT, at INTEGER NOT NULL, changed INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (tenant, day, owner, id)) WITHOUT ROWID;
      CREATE TABLE deleted (at INTEGER, id TEXT, owner TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (at, id)) WITHOUT ROWID;
    `);
    // In format 1, a caller without a tenant could have an ID that now names one.
    for (const table of ["sessions", "calls"]) {
      const owners = `SELECT DISTINCT owner FROM ${table} WHERE owner LIKE '%/%'`;
      for (const { owner } of sql.exec<{ owner: string }>(owners).toArray()) {
        sql.exec(`UPDATE ${table} SET owner = ? WHERE owner = ?`, withoutTenant(owner), owner);
      }
    }
    sql.exec(
      "UPDATE sessions SET json = json_set(json, '$.session.owner', owner) WHERE owner LIKE '%/%'",
    );
  },
];

/** What a job leaves on record. */
export interface JobRecord extends Owned {
  history: HistoryRow[];
  usage: UsageRow[];
}

/** A job's present state, as far as the directory keeps it. */
export interface Report extends JobRecord {
  log: string;
  session?: Session;
  calls: CallListing[];
}

/** `deleted` by an owner, or `expired` under `retention`. */
export type ErasureCause = "deleted" | "expired";

/** All are safe to repeat. */
const operationsFor = (tell: (change: Change) => void) => ({
  ...sweepOperations,
  ...keyOperations,
  sessions: findSessions,
  calls: findWaiting,
  history: findHistory,
  usage: sumUsage,
  spendingSince,
  sessionsOf,
  hideSession,
  expireDeletedOf,

  eraseOwner(storage: DurableObjectStorage, owner: string): boolean {
    const isAll = eraseOwner(storage, owner);
    tell({ ...filingOf(storage.kv, { owner, tenant: partsOf(owner).tenant }), history: "erased" });
    return isAll;
  },

  update(storage: DurableObjectStorage, report: Report): void {
    const { log, session, calls } = report;
    const filed = updateRecord(storage, report);
    if (session) updateSession(storage.sql, log, filed.tenant, session);
    for (const call of calls) updateInbox(storage.sql, filed, call);
    tell({
      ...filed,
      sessions: !!session,
      calls: toolsOf(calls),
      history: toolsOf(report.history),
    });
  },

  /** These jobs are about to be erased from their log. */
  erase(
    storage: DurableObjectStorage,
    { cause, jobs, usedAt }: { cause: ErasureCause; jobs: JobRecord[]; usedAt: number },
  ): void {
    storage.transactionSync(() => {
      if (cause === "expired") return expireJobs(storage, jobs);
      for (const job of jobs) updateRecord(storage, job);
      noteDeleted(storage.sql, usedAt, jobs);
    });
    const history = toolsOf(jobs.flatMap((job) => job.history));
    if (jobs[0]) tell({ ...filingOf(storage.kv, jobs[0]), history });
  },

  /** Takes a log out of the lists of sessions and of calls that wait. */
  remove({ sql }: DurableObjectStorage, log: string): void {
    const prefix = callIdPrefix(log);
    const removal = "DELETE FROM sessions WHERE log = ? RETURNING owner, tenant";
    for (const filed of sql.exec<Required<Owned>>(removal, log)) tell({ ...filed, sessions: true });
    sql.exec("DELETE FROM calls WHERE id >= ? AND id < ?", prefix, `${prefix}~`);
  },
});

function toolsOf(rows: { tool: string }[]): string[] {
  return [...new Set(rows.map(({ tool }) => tool))];
}

function filingOf(kv: SyncKvStorage, { owner, tenant }: Owned): Required<Owned> {
  return { owner, tenant: tenantToFile(kv, owner, tenant) };
}

/** Gives the owner and the tenant that the job is filed under. */
function updateRecord({ sql, kv }: DurableObjectStorage, job: JobRecord): Required<Owned> {
  const filed = filingOf(kv, job);
  for (const row of job.history) updateHistory(sql, filed, row);
  for (const row of job.usage) updateUsage(sql, filed, row);
  return filed;
}

export const askDirectory = asker<ReturnType<typeof operationsFor>>("DIRECTORY");

/** Deleted jobs expire in batches at most this far apart, not one by one. */
const MAX_LAG_MS = 60 * 60 * 1000;

export class DirectoryObject extends DurableObject<Env> {
  readonly #retentionMs: number | undefined;
  readonly #operations = operationsFor((change) => announce(this.ctx, change));
  #isOpen = false;

  constructor(ctx: DurableObjectState, env: Env, { retentionMs }: { retentionMs?: number }) {
    super(ctx, env);
    this.#retentionMs = retentionMs;
  }

  #open(): DurableObjectStorage {
    const { storage } = this.ctx;
    if (this.#isOpen) return storage;
    const version = storedVersion(storage.sql);
    migrate(storage, DIRECTORY_FORMAT, version);
    if (version === 1) storage.kv.put("upgradedAt", Date.now());
    refileKeys(storage, this.env);
    this.#isOpen = true;
    return storage;
  }

  async invoke(...request: Parameters<Invoke>): Promise<Reply> {
    const reply = await carryOut(this.#operations, () => this.#open(), ...request);
    const [, operation] = request;
    if (operation === "erase" || operation === "startSweep") await this.#ringForRetention();
    return reply;
  }

  override fetch(request: Request): Response {
    return acceptListener(this.ctx, request);
  }

  /** A listener has gone. */
  override webSocketClose(socket: WebSocket): void {
    socket.close(1000);
  }

  override async alarm(): Promise<void> {
    const storage = this.#open();
    await continueSweep(storage, this.env);
    if (this.#retentionMs) expireDeleted(storage, Date.now() - this.#retentionMs);
    await this.#ringForRetention();
  }

  async #ringForRetention(): Promise<void> {
    const { storage } = this.ctx;
    if (!this.#retentionMs || !this.#isOpen) return;
    const lag = Math.min(this.#retentionMs / 10, MAX_LAG_MS);
    const due = Math.ceil(oldestDeleted(storage.sql) + this.#retentionMs + lag);
    if (due < ((await storage.getAlarm()) ?? Infinity)) await storage.setAlarm(due);
  }
}
