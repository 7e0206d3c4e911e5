// A shard's share of usage. A job has one row for each day on which it spent anything, and each
// report replaces those rows, so nothing is counted twice. A call that has an entry in history is
// counted from that, and costs no row here. Totals are added up when they are asked for.

import { ApiError } from "../api/errors.ts";
import type { CallStatus, UsageGrouping } from "../api/types.ts";
import type { Owned } from "../auth/tenants.ts";
import { costOf, type Prices } from "../runs/spending.ts";
import { dayOf, isoTime } from "../util/time.ts";
import { type Condition, eachValue, reachIn, type Tenants, tenantToFile, where } from "./filing.ts";
import type { TimeRange } from "./history.ts";

/** The most rows of one answer. */
export const MAX_USAGE_ROWS = 10_000;

/** The most rows that a shard adds up for one answer, since it serves nobody else meanwhile. */
const MAX_ROWS_READ = 250_000;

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
  /** Calls are counted with neither of these, so they do not go with `by: "tool"`. */
  agent?: string;
  model?: string;
  prices: Prices;
}

/** An owner in its tenant, or a whole tenant. */
export type Spender = Partial<Owned>;

/** What a run spent at a time or on that day, or without an `id`, several runs. */
export interface Spent {
  id?: string;
  at: number;
  tokens: number;
  usd: number;
}

type Row = Required<Owned> & Omit<UsageRow, "tallies"> & { json: string };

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
  const { by, prices, from, owner, agent, model } = query;
  let rowsRead = 0;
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

  function* wanted<Read extends { owner: string }>(rows: Iterable<Read>): Generator<Read> {
    for (const row of rows) {
      if (++rowsRead > MAX_ROWS_READ) {
        const message = "That is too much usage to add up at once. Narrow since, until or tenant.";
        throw new ApiError("invalid_request", message);
      }
      if (!owner || row.owner === owner) yield row;
    }
  }

  for (const row of wanted(usageRows(sql, query))) {
    const keys = { ...row, day: by === "day" ? isoTime(row.at).slice(0, 10) : "" };
    for (const tally of JSON.parse(row.json) as Tally[]) {
      if ((agent && tally.agent !== agent) || (model && tally.model !== model)) continue;
      if (by === "tool") add(tally.tool, tally);
      else if (by === "model") add(tally.model, priced(tally, prices));
      else if (!tally.tool) {
        // A run is in its agent's tally and in each of its models', and must count once.
        const counts = { ...priced(tally, prices), runs: tally.model === model ? tally.runs : 0 };
        add(by === "agent" ? tally.agent : keys[by], counts);
      }
    }
  }
  if (by === "tool")
    for (const { tally } of wanted(listedCalls(sql, query))) add(tally.tool, tally);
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
  return { id, at, tokens: all.inputTokens + all.outputTokens, usd: all.usd };
}

/** What a budget starts from: a sum for each day, and one by one the rows that changed after `cutoff`. */
export function spendingSince(
  { sql, kv }: DurableObjectStorage,
  query: Spender & { since: number; cutoff: number; prices: Prices },
): Spent[] {
  const { owner, since, cutoff, prices } = query;
  const tenant = owner ? tenantToFile(kv, owner, query.tenant) : query.tenant;
  const recent: Spent[] = [];
  const days = new Map<number, Spent>();
  for (const row of usageRows(sql, { reach: { tenant }, owner, since })) {
    const spent = spentIn({ ...row, tallies: JSON.parse(row.json) }, prices);
    if (row.changed > cutoff) {
      recent.push(spent);
      continue;
    }
    const sum = days.getOrInsert(dayOf(row.at), { at: row.at, tokens: 0, usd: 0 });
    sum.tokens += spent.tokens;
    sum.usd += spent.usd;
  }
  return [...recent, ...days.values()];
}

type Span = Omit<UsageQuery, "by" | "prices">;

/** Only within one tenant does `owner` narrow these. */
function usageRows(sql: SqlStorage, span: Span): Iterable<Row> {
  const { reach, owner, since = 0, until = Number.MAX_SAFE_INTEGER } = span;
  const days: Condition = ["day BETWEEN ? AND ?", dayOf(since), dayOf(until)];
  // The key is (tenant, day, owner), so one owner's rows are found without reading the others'.
  const [condition, ...values] = where(
    conditionOf("usage", span),
    owner && reach !== "all"
      ? where(eachValue("usage", "day", where(reachIn("usage", reach), days)), ["owner = ?", owner])
      : days,
  );
  return sql.exec<Row>(`SELECT * FROM usage WHERE ${condition}`, ...values);
}

/** Of every owner. `GROUP BY` would hold them all in memory, to sort them. */
function* listedCalls(sql: SqlStorage, span: Span): Generator<{ owner: string; tally: Tally }> {
  const [condition, ...values] = conditionOf("history", span);
  const statement = `SELECT owner, tool, status, ms FROM history WHERE ${condition}`;
  const rows = sql.exec(statement, ...values).raw<[string, string, CallStatus, number | null]>();
  for (const [owner, tool, status, ms] of rows)
    yield { owner, tally: tallyOfCall(tool, status, ms) };
}

function conditionOf(
  table: "usage" | "history",
  { reach, since = 0, until = Number.MAX_SAFE_INTEGER }: Span,
): Condition {
  return where(reachIn(table, reach), ["at BETWEEN ? AND ?", since, until]);
}
