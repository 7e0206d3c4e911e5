import { ApiError } from "../api/errors.ts";

/**
 * An object's stored format. Step n takes it from version n to n + 1, so the first step creates
 * the tables. To change the format, add a step: objects are out there that a released one has made.
 */
export type Migrations = ((sql: SqlStorage) => void)[];

/** 0 for an object that holds nothing. Every format keeps its version under `format` in `keys`. */
export function storedVersion(sql: SqlStorage): number {
  if (sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'keys'").toArray().length === 0) return 0;
  return sql.exec<{ value: number }>("SELECT value FROM keys WHERE key = 'format'").one().value;
}

/** Brings an object up to date in one transaction. One from a newer release is left untouched. */
export function migrate(
  storage: DurableObjectStorage,
  migrations: Migrations,
  version: number,
): void {
  if (version > migrations.length) {
    throw new ApiError(
      "newer_format",
      `This data has storage format ${version}, and this Worker reads up to ${migrations.length}. Deploy the newer release again.`,
    );
  }
  if (version === migrations.length) return;
  const { sql } = storage;
  storage.transactionSync(() => {
    if (version === 0) {
      sql.exec("CREATE TABLE keys (key TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID");
    }
    for (const step of migrations.slice(version)) step(sql);
    sql.exec("INSERT OR REPLACE INTO keys VALUES ('format', ?)", migrations.length);
  });
}
