// What deleting does to history and usage. An owner's delete leaves the record, `retention` erases
// it, and erasing an owner erases that too. What was spent stays counted, in one total a day.

import { partsOf } from "../auth/ids.ts";
import type { Owned } from "../auth/tenants.ts";
import { sha256 } from "../util/hash.ts";
import { dayOf } from "../util/time.ts";
import { type Condition, tenantToFile, where } from "./filing.ts";
import type { HistoryRow } from "./history.ts";
import type { Placed } from "./scan.ts";
import { mergeTallies, type Tally, TOTAL, tallyOfCall } from "./usage.ts";

/** The owner of the usage of those who were erased. No caller has this ID. */
const ERASED = "(erased)";

/** How much one request or alarm erases. */
const ROWS_PER_STEP = 5000;
const DELETIONS_PER_STEP = 20;

/** The rows of one job. */
export interface JobKeys extends Owned {
  history: Placed[];
  usage: Placed[];
}

/** Nobody else knows of the rows of a job that is gone, so `retention` finds them by this note. */
export function noteDeleted(sql: SqlStorage, usedAt: number, jobs: JobKeys[]): void {
  const keysOf = (rows: Placed[]): Placed[] => rows.map(({ at, id }) => ({ at, id }));
  const json = JSON.stringify(
    jobs.map((job) => ({ ...job, history: keysOf(job.history), usage: keysOf(job.usage) })),
  );
  const values = [usedAt, sha256(json), jobs[0]?.owner, json];
  sql.exec("INSERT OR IGNORE INTO deleted VALUES (?, ?, ?, ?)", ...values);
}

/** Safe to repeat. */
export function expireJobs({ sql, kv }: DurableObjectStorage, jobs: JobKeys[]): void {
  const spent = jobs.flatMap(({ owner, history, usage, ...job }) => {
    const tenant = tenantToFile(kv, owner, job.tenant);
    return [
      ...history.flatMap(({ at, id }) =>
        takeHistory(sql, ["tenant = ? AND at = ? AND id = ?", tenant, at, id]),
      ),
      ...usage.flatMap(({ at, id }) =>
        takeUsage(sql, ["(tenant, day, owner, id) = (?, ?, ?, ?)", tenant, dayOf(at), owner, id]),
      ),
    ];
  });
  addToTotals(sql, spent);
}

/** Expires some of the deleted jobs that were last used before `cutoff`. */
export function expireDeleted(storage: DurableObjectStorage, cutoff: number): void {
  expireNoted(storage, ["at <= ?", cutoff]);
}

/** Expires some of an owner's deleted jobs, and says whether that was all. */
export function expireDeletedOf(storage: DurableObjectStorage, owner: string): boolean {
  return expireNoted(storage, ["owner = ?", owner]) < DELETIONS_PER_STEP;
}

function expireNoted(storage: DurableObjectStorage, [condition, ...values]: Condition): number {
  return storage.transactionSync(() => {
    const notes = storage.sql
      .exec<{ json: string }>(
        `DELETE FROM deleted WHERE (at, id) IN (SELECT at, id FROM deleted WHERE ${condition} ORDER BY at LIMIT ?)
       RETURNING json`,
        ...[...values, DELETIONS_PER_STEP],
      )
      .toArray();
    expireJobs(
      storage,
      notes.flatMap(({ json }) => JSON.parse(json)),
    );
    return notes.length;
  });
}

/** When the longest idle of the deleted jobs was last used. */
export function oldestDeleted(sql: SqlStorage): number {
  return sql.exec<{ at: number | null }>("SELECT min(at) AS at FROM deleted").one().at ?? Infinity;
}

/** Erases some of an owner's rows, and says whether that was all. Erase its logs first. */
export function eraseOwner(storage: DurableObjectStorage, owner: string): boolean {
  const { sql, kv } = storage;
  const tenant = tenantToFile(kv, owner, partsOf(owner).tenant);
  const [owned, ...values] = where(["tenant = ?", tenant], ["owner = ?", owner]);
  const some = (table: string, key: string): Condition => [
    `(${key}) IN (SELECT ${key} FROM ${table} WHERE ${owned} LIMIT ${ROWS_PER_STEP})`,
    ...values,
  ];
  return storage.transactionSync(() => {
    const spent = [
      ...takeHistory(sql, some("history", "tenant, at, id")),
      ...takeUsage(sql, some("usage", "tenant, day, owner, id")),
    ];
    addToTotals(
      sql,
      spent.map((row) => ({ ...row, owner: ERASED })),
    );
    if (spent.length >= ROWS_PER_STEP) return false;
    sql.exec("DELETE FROM deleted WHERE owner = ?", owner);
    return true;
  });
}

/** What a row that has been deleted counted for. */
interface Taken extends Required<Owned> {
  at: number;
  tallies: Tally[];
}

function takeHistory(sql: SqlStorage, [condition, ...values]: Condition): Taken[] {
  const statement = `DELETE FROM history WHERE ${condition} RETURNING tenant, owner, at, tool, status, ms`;
  return sql
    .exec<HistoryRow & Required<Owned>>(statement, ...values)
    .toArray()
    .map((row) => ({ ...row, tallies: [tallyOfCall(row.tool, row.status, row.ms)] }));
}

function takeUsage(sql: SqlStorage, [condition, ...values]: Condition): Taken[] {
  const statement = `DELETE FROM usage WHERE ${condition} RETURNING tenant, owner, at, json`;
  return sql
    .exec<{ tenant: string; owner: string; at: number; json: string }>(statement, ...values)
    .toArray()
    .map(({ json, ...row }) => ({ ...row, tallies: JSON.parse(json) }));
}

/** A total counts as spent at the earliest time of all that it holds. */
function addToTotals(sql: SqlStorage, spent: Taken[]): void {
  const days = Map.groupBy(spent, ({ tenant, at, owner }) =>
    JSON.stringify([tenant, dayOf(at), owner, TOTAL]),
  );
  for (const [day, rows] of days) {
    const key: SqlStorageValue[] = JSON.parse(day);
    const statement = "SELECT at, json FROM usage WHERE (tenant, day, owner, id) = (?, ?, ?, ?)";
    const [known] = sql.exec<{ at: number; json: string }>(statement, ...key).toArray();
    const at = rows.reduce((first, row) => Math.min(first, row.at), known?.at ?? Infinity);
    const tallies = [...JSON.parse(known?.json ?? "[]"), ...rows.flatMap((row) => row.tallies)];
    const json = JSON.stringify(mergeTallies(tallies));
    sql.exec("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?, ?, 0, ?)", ...key, at, json);
  }
}
