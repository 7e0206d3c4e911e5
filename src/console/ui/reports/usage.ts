// Usage as the API gives it, for the tables and the charts.

import { type Client, paginate, type UsageQuery, type UsageRow } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { type Loaded, useRead } from "../store/reads.ts";

const DAY_MS = 86_400_000;

/** Sums cost the directory more than lists do, so they are read on a visit and once a minute. */
export const EACH_MINUTE = { refetchInterval: 60_000 };

export const GROUPS = {
  Caller: "owner",
  Tenant: "tenant",
  Agent: "agent",
  Model: "model",
  Day: "day",
} as const;

export const MEASURES = ["Cost", "Tokens"] as const;

export type Group = keyof typeof GROUPS;
export type Measure = (typeof MEASURES)[number];

export const nameOf = ({ key }: UsageRow): string => key || "No tenant";

export const tokensOf = (row: UsageRow): number => row.inputTokens + row.outputTokens;

export function largestFirst(rows: UsageRow[], measure: Measure): UsageRow[] {
  return rows.toSorted(
    (a, b) => (measure === "Cost" && b.usd - a.usd) || tokensOf(b) - tokensOf(a),
  );
}

/** A day of UTC, so many days before a time. */
export function dayBefore(ms: number, days: number): string {
  return new Date(ms - days * DAY_MS).toISOString().slice(0, 10);
}

/** Every day of the range, or of its last two years, so that one without use shows as a gap. */
export function daysOf(since: string, until: string): string[] {
  const last = Date.parse(until.slice(0, 10));
  const count = Math.min((last - Date.parse(since.slice(0, 10))) / DAY_MS + 1, 731);
  return Array.from({ length: count }, (_, index) => dayBefore(last, count - 1 - index));
}

/** The row of each of the `days`, if it has one. */
export function onDays(days: string[], rows: UsageRow[]): (UsageRow | undefined)[] {
  const byDay = new Map(rows.map((row) => [row.key, row]));
  return days.map((day) => byDay.get(day));
}

export function readUsage(client: Client, query: UsageQuery): Promise<UsageRow[]> {
  return Array.fromAsync(paginate("rows", (page) => client.usage({ ...page, ...query })));
}

export function useUsage(query: UsageQuery): Loaded<UsageRow[]> {
  const { client } = useConsole();
  return useRead(["usage", query], () => readUsage(client, query), EACH_MINUTE);
}
