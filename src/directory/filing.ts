// Every row is filed under its owner's tenant, and each list's index begins with that. So a page
// costs the same whatever other tenants have stored.

import { keyringOf } from "../auth/keys.ts";
import type { Env } from "../util/env.ts";
import { sha256 } from "../util/hash.ts";

/** The tenant of the rows of those who have none. */
export const NO_TENANT = "";

const TABLES = ["sessions", "calls", "history", "usage"] as const;

type Table = (typeof TABLES)[number];

/** The last tenant of each ID of `API_KEYS` that ever had one. IDs are hashed, as this is never erased. */
function filedKeys(kv: SyncKvStorage): Map<string, string> {
  return kv.get("filedKeys") ?? new Map();
}

/** `tenant` is the one that the owner had when its work began. */
export function tenantToFile(kv: SyncKvStorage, owner: string, tenant = NO_TENANT): string {
  return filedKeys(kv).get(sha256(owner)) ?? tenant;
}

/** An ID of `API_KEYS` takes its rows along when a deploy changes its tenant. */
export function refileKeys(storage: DurableObjectStorage, env: Env): void {
  const filed = filedKeys(storage.kv);
  const moves = [...keyringOf(env).values()]
    .map(({ id, tenant = NO_TENANT }) => ({
      id,
      from: filed.get(sha256(id)) ?? NO_TENANT,
      to: tenant,
    }))
    .filter(({ from, to }) => from !== to);
  if (moves.length === 0) return;
  storage.transactionSync(() => {
    for (const { id, from, to } of moves) {
      for (const table of TABLES) {
        const statement = `UPDATE OR IGNORE ${table} SET tenant = ? WHERE tenant = ? AND owner = ?`;
        storage.sql.exec(statement, to, from, id);
      }
      filed.set(sha256(id), to);
    }
    storage.kv.put("filedKeys", filed);
  });
}

/** Part of a `WHERE`, and its values. */
export type Condition = [sql: string, ...values: SqlStorageValue[]];

/** The tenant of a list, or all of them. */
export type Tenants = "all" | { tenant?: string };

export function reachIn(table: Table, reach: Tenants): Condition {
  if (reach === "all") return eachValue(table, "tenant", ["TRUE"]);
  return ["tenant = ?", reach.tenant ?? NO_TENANT];
}

/**
 * Holds for any row, but lets the query go on to the next column of its index. It steps from one
 * value of `column` to the next, reading a row for each. `prefix` fixes the columns before that.
 */
export function eachValue(table: Table, column: string, [prefix, ...values]: Condition): Condition {
  const least = `SELECT min(${column}) FROM ${table} WHERE ${prefix}`;
  const all = `WITH RECURSIVE found (value) AS (
    ${least} UNION ALL SELECT (${least} AND ${column} > value) FROM found WHERE value NOT NULL
  ) SELECT value FROM found WHERE value NOT NULL`;
  return [`${column} IN (${all})`, ...values, ...values];
}

/** Joins conditions, leaving out gaps. */
export function where(...conditions: (Condition | undefined | false | "")[]): Condition {
  const given = conditions.filter((condition) => Array.isArray(condition));
  return [given.map(([sql]) => sql).join(" AND "), ...given.flatMap(([, ...values]) => values)];
}
