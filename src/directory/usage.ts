// A shard's share of usage. A job has one row for each day on which it spent anything, and each
// report replaces those rows, so nothing is counted twice. A call that has an entry in history is
// counted from that, and costs no row here. Totals are added up when they are asked for.

import type { CallStatus, UsageGrouping } from "../api/types.ts";
import type { Owned } from "../auth/tenants.ts";
import { costOf, type Prices } from "../runs/spending.ts";
import { dayOf, isoTime } from "../util/time.ts";
import { type Condition, eachValue, reachIn, type Tenants, where } from "./filing.ts";
import type { TimeRange } from "./history.ts";

/** The most rows of one answer. */
export const MAX_USAGE_ROWS = 10_000;

/** How many of a shard's newest rows a new budget takes over one by one. Their runs may go on. */
const RECENT_ROWS = 100;

/** The `id` of the row that holds an owner's day, as far as its jobs have been erased. */
export const TOTAL = "total";

export const NO_COUNTS = {
  runs: 0,
  inputTokens: 0,
  outputTokens: 0,
  cachedTokens: 0,
  usd: 0,
  unpricedTokens: 0,
  calls: 0,
  errors: 0,
  /** The calls that ran to an end, and their time in all. */
  timed: 0,
  ms: 0,
};

export type Counts = typeof NO_COUNTS;

const COUNTS = Object.keys(NO_COUNTS) as (keyof Counts)[];

/** Counts of a tool's calls, of an agent's runs, or of what those asked of a model. */
export interface Tally extends Partial<Counts> {
  tool?: string;
  agent?: string;
  /** Its `runs` are those that used it. It has no `usd` if it had no price. */
  model?: string;
}

export interface UsageRow {
  /** Names its job. */
  id: string;
  /** When the job first spent anything on that day. */
  at: number;
  /** As in `HistoryRow`. */
  changed: number;
  tallies: Tally[];
}

export interface UsageQuery extends TimeRange {
  by: UsageGrouping;
  reach: Tenants;
  owner?: string;
  prices: Prices;
}

/** An owner in its tenant, or a whole tenant. */
export type Spender = Partial<Owned>;

/** What a run spent on a day, or without an `id`, several runs. */
export interface Spent {
  id?: string;
  day: number;
  tokens: number;
  usd: number;
}

type Row = Required<Owned> & { id: string; day: number; at: number; json: string };

export function tallyOfCall(tool: string, status: CallStatus, ms: number | null): Tally {
  return {
    tool,
    calls: 1,
    errors: Number(status === "error"),
    timed: Number(ms !== null),
    ms: ms ?? 0,
  };
}

export function addCounts<Sum extends Partial<Counts>>(sum: Sum, more: Partial<Counts>): Sum {
  const counts: Partial<Counts> = sum;
  for (const name of COUNTS) if (more[name]) counts[name] = (counts[name] ?? 0) + more[name];
  return sum;
}

/** One tally for each thing that is counted. */
export function mergeTallies(tallies: Tally[]): Tally[] {
  const merged = new Map<string, Tally>();
  for (const tally of tallies) {
    const { tool, agent, model } = tally;
    const usd = tally.usd === undefined ? undefined : 0;
    addCounts(
      merged.getOrInsert([tool, agent, usd, model].join(), { tool, agent, model, usd }),
      tally,
    );
  }
  return [...merged.values()];
}

export function updateUsage(sql: SqlStorage, { owner, tenant }: Owned, row: UsageRow): void {
  const { id, at, changed, tallies } = row;
  sql.exec(
    `INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
     SET at = excluded.at, changed = excluded.changed, json = excluded.json
     WHERE changed <= excluded.changed AND json != excluded.json`,
    ...[tenant, dayOf(at), owner, id, at, changed, JSON.stringify(tallies)],
  );
}

/** The first groups from the key `from` on, by key. One more than an answer holds says that it goes on. */
export function sumUsage(
  { sql }: DurableObjectStorage,
  query: UsageQuery & { from: string },
): [key: string, Partial<Counts>][] {
  const { by, prices, from } = query;
  let sums = new Map<string, Partial<Counts>>();
  let last: string | undefined;
  const first = (): [string, Partial<Counts>][] =>
    [...sums].sort(byKey).slice(0, MAX_USAGE_ROWS + 1);

  function add(key: string | undefined, counts: Partial<Counts>): void {
    if (key === undefined || key < from || key > (last ?? key)) return;
    addCounts(sums.getOrInsert(key, {}), counts);
    // Keys that can no longer be among the first are dropped, so that memory stays bounded.
    if (sums.size < 2 * MAX_USAGE_ROWS) return;
    sums = new Map(first());
    last = [...sums.keys()].at(-1);
  }

  for (const row of usageRows(sql, query)) {
    const keys = { ...row, day: by === "day" ? isoTime(row.at).slice(0, 10) : "" };
    for (const tally of JSON.parse(row.json) as Tally[]) {
      if (by === "tool") add(tally.tool, tally);
      else if (by === "model") add(tally.model, priced(tally, prices));
      else if (!tally.tool) {
        const counts = tally.model ? { ...priced(tally, prices), runs: 0 } : tally;
        add(by === "agent" ? tally.agent : keys[by], counts);
      }
    }
  }
  if (by === "tool") for (const tally of listedCalls(sql, query)) add(tally.tool, tally);
  return first();
}

export function byKey([a]: [string, unknown], [b]: [string, unknown]): number {
  return a < b ? -1 : 1;
}

/** Tokens that had no price when they were used have today's. */
function priced(tally: Tally, prices: Prices): Tally {
  const { model, inputTokens = 0, outputTokens = 0 } = tally;
  if (model === undefined || tally.usd !== undefined) return tally;
  const usd = costOf(prices, model, tally);
  return { ...tally, usd, unpricedTokens: usd === undefined ? inputTokens + outputTokens : 0 };
}

export function spentIn({ id, at, tallies }: Omit<UsageRow, "changed">, prices: Prices): Spent {
  const all = tallies.reduce<Counts>((sum, one) => addCounts(sum, priced(one, prices)), {
    ...NO_COUNTS,
  });
  return { id, day: dayOf(at), tokens: all.inputTokens + all.outputTokens, usd: all.usd };
}

/** What a budget starts from. */
export function spendingSince(
  { sql }: DurableObjectStorage,
  { owner, tenant, since, prices }: Spender & { since: number; prices: Prices },
): Spent[] {
  const query = { reach: { tenant }, owner, since };
  const spentOf = (row: Row): Spent => spentIn({ ...row, tallies: JSON.parse(row.json) }, prices);
  const newest = usageRows(
    sql,
    query,
    `AND id != '${TOTAL}' ORDER BY at DESC LIMIT ${RECENT_ROWS}`,
  );
  const recent = Array.from(newest, spentOf);
  const isRecent = new Set(recent.map(({ day, id }) => `${day} ${id}`));
  const days = new Map<number, Spent>();
  for (const row of usageRows(sql, query)) {
    if (isRecent.has(`${row.day} ${row.id}`)) continue;
    const { day, tokens, usd } = spentOf(row);
    const sum = days.getOrInsert(day, { day, tokens: 0, usd: 0 });
    sum.tokens += tokens;
    sum.usd += usd;
  }
  return [...recent, ...days.values()];
}

function usageRows(
  sql: SqlStorage,
  query: Omit<UsageQuery, "by" | "prices">,
  more = "",
): Iterable<Row> {
  const { reach, owner, since = 0, until = Number.MAX_SAFE_INTEGER } = query;
  const days: Condition = ["day BETWEEN ? AND ?", dayOf(since), dayOf(until)];
  // The key is (tenant, day, owner), so one owner's rows are found without reading the others'.
  const [condition, ...values] = where(
    owner && reach !== "all"
      ? eachValue("usage", "day", where(reachIn("usage", reach), days))
      : days,
    conditionOf("usage", query),
  );
  return sql.exec<Row>(`SELECT * FROM usage WHERE ${condition} ${more}`, ...values);
}

/** `GROUP BY` would hold them all in memory, to sort them. */
function* listedCalls(sql: SqlStorage, query: UsageQuery): Generator<Tally> {
  const [condition, ...values] = conditionOf("history", query);
  const rows = sql.exec(`SELECT tool, status, ms FROM history WHERE ${condition}`, ...values);
  for (const row of rows.raw<[string, CallStatus, number | null]>()) yield tallyOfCall(...row);
}

function conditionOf(
  table: "usage" | "history",
  { reach, owner, since = 0, until = Number.MAX_SAFE_INTEGER }: Omit<UsageQuery, "by" | "prices">,
): Condition {
  return where(reachIn(table, reach), owner && ["owner = ?", owner], [
    "at BETWEEN ? AND ?",
    since,
    until,
  ]);
}
