// What the direct route and the SDK route must agree on.

export const MODERN_REVISION = "2026-07-28";

/** `modern` is 2026-07-28 and later. `legacy` is every revision that begins with `initialize`. */
export type Era = "modern" | "legacy";

export const SERVER_INFO = { name: "toolpost", version: "1" };

/** Lists change only with a deploy or a grant, and differ from caller to caller. */
export const LIST_CACHING = { ttlMs: 60_000, cacheScope: "private" } as const;

/** What every result of the modern era carries. */
export const SERVER_META = { "io.modelcontextprotocol/serverInfo": SERVER_INFO };
