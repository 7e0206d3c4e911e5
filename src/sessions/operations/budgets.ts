// The `ownerLog` or `tenantLog` of whoever has a budget counts what it has spent this month.

import { askDirectory } from "../../directory/object.ts";
import type { Spender, Spent } from "../../directory/usage.ts";
import { SHARDS } from "../../objects/addresses.ts";
import { dayOf, periodAround } from "../../util/time.ts";
import type { Log } from "../log.ts";

type Amount = Pick<Spent, "tokens" | "usd">;

interface Month {
  firstDay: number;
  days: Record<number, Amount>;
}

const MONTH = "budget";

/** Followed by a day and a run: how much of that run has been counted. */
const COUNTED = "counted:";

/** How many of those from earlier months each change clears away. */
const CLEARED = 4;

export const budgetOperations = {
  /** Counts what a run has spent so far, however often it is told. Gives all that has been spent. */
  async spend(
    log: Log,
    { spender, spent }: { spender: Spender; spent: Spent[] },
  ): Promise<Record<"day" | "month", Amount>> {
    const { store } = log;
    const now = Date.now();
    const [since] = periodAround(now, "month");
    const firstDay = dayOf(since);
    const stored = (): Month | undefined => {
      const month = store.values.get<Month>(MONTH);
      return month && month.firstDay >= firstDay ? month : undefined;
    };
    // A budget that is set in the middle of a month counts what was spent before it.
    const earlier = stored() ? [] : await spendingSince(log, spender, since);
    const known = stored();
    const month = known ?? { firstDay, days: {} };
    const news = [...(known ? [] : earlier), ...spent].filter(({ day }) => day >= month.firstDay);

    if (!known || news.some((one) => one.tokens > countedOf(log, one).tokens)) {
      store.commit(() => {
        for (const one of news) count(log, month, one);
        store.values.put(MONTH, month);
        const old = { start: COUNTED, end: `${COUNTED}${firstDay}`, limit: CLEARED };
        for (const [key] of [...store.values.list(old)]) store.values.delete(key);
      });
    }
    return { day: sum([month.days[dayOf(now)]]), month: sum(Object.values(month.days)) };
  },
};

async function spendingSince(
  { env, runtime }: Log,
  spender: Spender,
  since: number,
): Promise<Spent[]> {
  const query = { ...spender, since, prices: runtime.prices };
  const shares = SHARDS.map((shard) => askDirectory(env, shard, "spendingSince", query));
  return (await Promise.all(shares)).flat();
}

function countedOf({ store }: Log, { day, id }: Spent): Amount {
  return sum([id ? store.values.get<Amount>(`${COUNTED}${day}:${id}`) : undefined]);
}

function count(log: Log, month: Month, spent: Spent): void {
  const { day, id, tokens, usd } = spent;
  const counted = countedOf(log, spent);
  if (tokens <= counted.tokens) return;
  const more = { tokens: tokens - counted.tokens, usd: usd - counted.usd };
  month.days[day] = sum([month.days[day], more]);
  if (id) log.store.values.put(`${COUNTED}${day}:${id}`, { tokens, usd });
}

function sum(amounts: (Amount | undefined)[]): Amount {
  const total = (name: keyof Amount): number =>
    amounts.reduce((sum, amount) => sum + (amount?.[name] ?? 0), 0);
  return { tokens: total("tokens"), usd: total("usd") };
}
