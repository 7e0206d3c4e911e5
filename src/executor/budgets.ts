// Budgets. Each owner and tenant that has one also has an object that counts its spending. A run
// tells it of each answer, and asks it before each request to a model.

import { ApiError } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import type { Balance } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import { type Spent, spentIn } from "../directory/usage.ts";
import { ModelError } from "../models/provider.ts";
import { ownerLog, tenantLog } from "../objects/addresses.ts";
import {
  type Budget,
  type BudgetKeeper,
  BudgetSpent,
  type Budgets,
  costOf,
  modelWorkOf,
  type Prices,
  problemOfBudget,
  roundUsd,
  unfit,
} from "../runs/spending.ts";
import type { RunState } from "../runs/state.ts";
import { usageIdOf } from "../sessions/jobs/report.ts";
import { askLog } from "../sessions/object.ts";
import { logException } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";
import { isObject } from "../util/json.ts";
import { isoTime, periodAround, within } from "../util/time.ts";

const HOLDERS = ["owner", "tenant"] as const;

type Holder = (typeof HOLDERS)[number];

/** Nothing if there are no budgets. Throws if one is unfit. */
export function keeperOf(
  budgets: Budgets = {},
  prices: Prices,
  limits: Limits,
): Keeper | undefined {
  if (!isObject(budgets)) throw unfit("budgets must be an object, with owner or tenant");
  const holders = HOLDERS.filter((holder) => budgets[holder] !== undefined);
  for (const holder of holders) {
    const rule = budgets[holder] as Budget;
    const problem = typeof rule !== "function" && problemOfBudget(rule, `budgets.${holder}`);
    if (problem) throw unfit(problem);
  }
  return holders.length > 0 ? new Keeper(budgets, prices, limits) : undefined;
}

class Keeper implements BudgetKeeper {
  readonly #budgets: Budgets;
  readonly #prices: Prices;
  readonly #limits: Limits;

  constructor(budgets: Budgets, prices: Prices, limits: Limits) {
    this.#budgets = budgets;
    this.#prices = prices;
    this.#limits = limits;
  }

  balances(caller: Caller, env: Env): Promise<Balance[]> {
    return this.#spend(caller, [], env);
  }

  async admit(caller: Caller, env: Env): Promise<void> {
    demandLeft(await this.balances(caller, env));
  }

  async charge(run: RunState, env: Env): Promise<void> {
    const spent = this.#spentBy(run);
    if (spent.length > 0) await this.#spend(run.origin.owner, spent, env);
  }

  async demandRoom(run: RunState, model: string, env: Env): Promise<void> {
    try {
      const balances = await this.#spend(run.origin.owner, this.#spentBy(run), env);
      demandLeft(balances);
      const inUsd = balances.find(({ usd }) => usd !== undefined);
      if (inUsd && costOf(this.#prices, model, {}) === undefined) {
        const message = `It has no price, and the ${inUsd.of}'s budget is in dollars. Add it to prices.`;
        throw new ModelError("fatal", message);
      }
    } catch (error) {
      // After any other failure, such as of storage, the run is recovered and asks again.
      const isFinal =
        error instanceof ApiError && /^(budget_exceeded|misconfigured)$/.test(error.code);
      throw isFinal ? new BudgetSpent(error.code, error.message) : error;
    }
  }

  /** One for each answer. */
  #spentBy(run: RunState): Spent[] {
    const id = usageIdOf(run);
    return modelWorkOf(run)
      .map(({ at, model, usage, usd }) =>
        spentIn({ id, at, tallies: [{ model, ...usage, usd }] }, this.#prices),
      )
      .filter(({ tokens }) => tokens > 0);
  }

  async #spend(caller: Caller, spent: Spent[], env: Env): Promise<Balance[]> {
    const { id: owner, tenant } = caller;
    const balances = HOLDERS.map(async (holder) => {
      const budget = await this.#budgetOf(holder, caller, env);
      if (!budget) return [];
      const [log, spender] =
        holder === "owner" ? [ownerLog(owner), { owner, tenant }] : [tenantLog(tenant), { tenant }];
      const total = (await askLog(env, log, "spend", { spender, spent }))[budget.per];
      const renewsAt = isoTime(periodAround(Date.now(), budget.per)[1]);
      return [{ of: holder, ...budget, spent: { ...total, usd: roundUsd(total.usd) }, renewsAt }];
    });
    return (await Promise.all(balances)).flat();
  }

  async #budgetOf(holder: Holder, caller: Caller, env: Env): Promise<Budget | undefined> {
    const rule = this.#budgets[holder];
    if (typeof rule !== "function") return rule;
    let budget: Budget | undefined;
    try {
      budget = (await within(this.#limits.toolTimeoutMs, rule(caller, env))) ?? undefined;
    } catch (error) {
      logException(error, env, {});
      throw new ApiError("misconfigured", `budgets.${holder} threw, as the Worker's log shows.`);
    }
    const problem = budget !== undefined && problemOfBudget(budget, `budgets.${holder}()`);
    if (problem) throw new ApiError("misconfigured", `The budget cannot work: ${problem}.`);
    return budget;
  }
}

/** Of two budgets that are spent, the refusal names the one that renews last. */
function demandLeft(balances: Balance[]): void {
  for (const balance of balances.toSorted((a, b) => b.renewsAt.localeCompare(a.renewsAt))) {
    const { of, tokens = Infinity, usd = Infinity, per, spent, renewsAt } = balance;
    if (spent.tokens < tokens && spent.usd < usd) continue;
    const most = spent.tokens < tokens ? `$${usd}` : `${tokens} tokens`;
    const message = `The ${of}'s budget of ${most} a ${per} is spent. It renews at ${renewsAt}.`;
    const retryAfter = String(Math.ceil((Date.parse(renewsAt) - Date.now()) / 1000));
    throw new ApiError("budget_exceeded", message, { renewsAt, retryAfter });
  }
}
