// What model requests cost, and what an owner or a tenant may spend on them.

import type { Balance, Usage } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Stamped } from "../calls/state.ts";
import { fullModelName } from "../models/models.ts";
import type { Env } from "../util/env.ts";
import { isObject } from "../util/json.ts";
import { type OptionNames, unknownOption } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import type { ModelWork, RunState } from "./state.ts";

/** In dollars a million tokens. */
export interface Price {
  input: number;
  /** By default, the same as `input`. */
  cachedInput?: number;
  output: number;
}

/** By model, as an agent names it. */
export type Prices = Record<string, Price>;

/** Days and months are those of UTC. */
export interface Budget {
  /** Input and output together. */
  tokens?: number;
  usd?: number;
  per: "day" | "month";
}

/** A function gives nothing for a caller who has no budget. If it throws, no model is asked. */
export type BudgetRule = Budget | ((caller: Caller, env: Env) => Awaitable<Budget | undefined>);

export interface Budgets {
  owner?: BudgetRule;
  tenant?: BudgetRule;
}

/** The part of a Worker's settings that is about money. */
export interface Spending {
  prices: Prices;
  /** Absent if none is set. */
  budgets?: BudgetKeeper;
}

/** Holds runs to their `Budgets`. `executor/budgets.ts` has the class behind it. */
export interface BudgetKeeper {
  balances(caller: Caller, env: Env): Promise<Balance[]>;
  /** Rejects with `budget_exceeded` if the caller may start no run. */
  admit(caller: Caller, env: Env): Promise<void>;
  /** Counts what the run has spent so far. Safe to repeat. */
  charge(run: RunState, env: Env): Promise<void>;
  /** Rejects with `BudgetSpent`, or with a `ModelError` if the model needs a price and has none. */
  demandRoom(run: RunState, model: string, env: Env): Promise<void>;
}

/** Ends a run before its next request to a model. */
export class BudgetSpent extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

const PRICE: OptionNames<Price> = { input: true, cachedInput: true, output: true };
const BUDGET: OptionNames<Budget> = { tokens: true, usd: true, per: true };

/** The same prices, by the names that are stored. Throws if one is unfit. */
export function readPrices(given: Prices = {}): Prices {
  if (!isObject(given)) throw unfit("prices must be an object, with a price for each model");
  const prices: Prices = {};
  for (const [model, price] of Object.entries(given)) {
    const path = `prices["${model}"]`;
    const unknown = unknownOption(price, PRICE, path);
    if (unknown) throw unfit(unknown);
    const { input, cachedInput = input, output } = price;
    for (const [name, value] of Object.entries({ input, cachedInput, output })) {
      if (isAmount(value)) continue;
      throw unfit(`${path}.${name} must be a number of dollars a million tokens, 0 or more`);
    }
    if (prices[fullModelName(model)]) throw unfit(`${path} names a model that has a price`);
    prices[fullModelName(model)] = price;
  }
  return prices;
}

export function unfit(problem: string): Error {
  return new Error(`Toolpost: createWorker cannot work: ${problem}.`);
}

/** What is wrong with a budget, if anything. `path` names it. */
export function problemOfBudget(budget: Budget, path: string): string | undefined {
  const unknown = unknownOption(budget, BUDGET, path);
  if (unknown) return unknown;
  const { tokens, usd, per } = budget;
  if (per !== "day" && per !== "month") return `${path}.per must be "day" or "month"`;
  if (tokens === undefined && usd === undefined) return `${path} needs tokens or usd`;
  const [name] =
    Object.entries({ tokens, usd }).find(([, most]) => most !== undefined && !isAmount(most)) ?? [];
  return name && `${path}.${name} must be a number, 0 or more`;
}

function isAmount(value: unknown): boolean {
  return Number.isFinite(value) && (value as number) >= 0;
}

/** In dollars. Nothing if the model has no price. */
export function costOf(prices: Prices, model: string, usage: Partial<Usage>): number | undefined {
  const price = prices[fullModelName(model)];
  if (!price) return undefined;
  const { inputTokens = 0, cachedTokens = 0, outputTokens = 0 } = usage;
  const { input, cachedInput = input, output } = price;
  // A provider may report cached tokens before it reports the whole input.
  const uncached = Math.max(inputTokens - cachedTokens, 0);
  return (uncached * input + cachedTokens * cachedInput + outputTokens * output) / 1e6;
}

/** Drops the noise that adding fractions leaves. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e9) / 1e9;
}

/** The run's own requests to models, oldest first. Those of its children are theirs. */
export function modelWorkOf({ steps, summaries, attempts }: RunState): Stamped<ModelWork>[] {
  const turns = steps.filter((step) => step.type === "turn");
  return [...turns, ...summaries, ...attempts].sort((a, b) => a.at - b.at);
}
