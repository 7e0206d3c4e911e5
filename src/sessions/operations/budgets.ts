// The `ownerLog` or `tenantLog` of whoever has a budget counts what it has spent this month.

import { askDirectory } from "../../directory/object.ts";
import type { Spender, Spent } from "../../directory/usage.ts";
import { SHARDS } from "../../objects/addresses.ts";
import { dayOf, periodAround } from "../../util/time.ts";
import type { Log } from "../log.ts";

type Amount = Pick<Spent, "tokens" | "usd">;

const NOTHING: Amount = { tokens: 0, usd: 0 };

interface Month {
  firstDay: number;
  days: Record<number, Amount>;
  /** What was spent up to this time is in `days`, though no note says which runs spent it. */
  cutoff: number;
  changedAt: number;
}

const MONTH = "budget";

/** Followed by a day and a run: a note of how much of that run has been counted. */
const COUNTED = "counted:";

/** How many of those from earlier months each change clears away. */
const CLEARED = 4;

/** By this time the directory has heard of an answer, also after a crash. */
const REPORTED_MS = 60_000;

/** A count that has stood still for this long starts again, since its budget may have been lifted. */
const STALE_MS = 60 * 60 * 1000;

export const budgetOperations = {
  /** Counts all of one run's answers, however often it is told. Gives all that has been spent. */
  async spend(
    log: Log,
    { spender, spent }: { spender: Spender; spent: Spent[] },
  ): Promise<Record<"day" | "month", Amount>> {
    if (!isCounting(log)) await startCounting(log, spender);
    const month = log.store.values.get<Month>(MONTH) as Month;
    for (const [day, answers] of Map.groupBy(spent, ({ at }) => dayOf(at))) {
      const all = { ...(answers[0] as Spent), ...sum(answers) };
      const noted = log.store.values.get<Amount>(noteOf(all)) ?? NOTHING;
      const early = sum(answers.filter(({ at }) => at <= month.cutoff));
      const counted = noted.tokens > early.tokens ? noted : early;
      if (day < month.firstDay || all.tokens <= counted.tokens) continue;
      count(log, month, [all], counted);
    }
    return { day: month.days[dayOf(Date.now())] ?? NOTHING, month: sum(Object.values(month.days)) };
  },
};

function isCounting({ store }: Log): boolean {
  const { firstDay = 0, changedAt = 0 } = store.values.get<Month>(MONTH) ?? {};
  const [since] = periodAround(Date.now(), "month");
  return firstDay >= dayOf(since) && changedAt > Date.now() - STALE_MS;
}

/** From the directory's usage, so a budget counts what was spent in its month before it was set. */
async function startCounting(log: Log, spender: Spender): Promise<void> {
  const now = Date.now();
  const [since] = periodAround(now, "month");
  const cutoff = now - REPORTED_MS;
  const query = { ...spender, since, cutoff, prices: log.runtime.prices };
  const shares = await Promise.all(
    SHARDS.map((shard) => askDirectory(log.env, shard, "spendingSince", query)),
  );
  // Another request may have been quicker.
  if (isCounting(log)) return;
  count(log, { firstDay: dayOf(since), days: {}, cutoff, changedAt: now }, shares.flat(), NOTHING);
}

/** Adds what each of `spent` has beyond `counted`, and stores the month. */
function count({ store }: Log, month: Month, spent: Spent[], counted: Amount): void {
  const { days, firstDay } = month;
  store.commit(() => {
    for (const one of spent) {
      const { id, at, tokens, usd } = one;
      const more = { tokens: tokens - counted.tokens, usd: usd - counted.usd };
      days[dayOf(at)] = sum([days[dayOf(at)] ?? NOTHING, more]);
      if (id) store.values.put(noteOf(one), { tokens, usd });
    }
    store.values.put(MONTH, { ...month, changedAt: Date.now() });
    const old = { start: COUNTED, end: `${COUNTED}${firstDay}`, limit: CLEARED };
    for (const [key] of [...store.values.list(old)]) store.values.delete(key);
  });
}

function noteOf({ at, id }: Spent): string {
  return `${COUNTED}${dayOf(at)}:${id}`;
}

function sum(amounts: Amount[]): Amount {
  const total = (name: keyof Amount): number => amounts.reduce((all, one) => all + one[name], 0);
  return { tokens: total("tokens"), usd: total("usd") };
}
