// One model as a run uses it. Every request goes through here, for a turn or a summary, first try
// or retry: each is checked against the budget, traced and counted.

import type { CatalogAgent } from "../catalog/agent.ts";
import type { Generation, ModelAnswer, ModelLimits } from "../models/provider.ts";
import { modelSpan, traced, usageAttributes } from "../telemetry/spans.ts";
import { childSpan, traceparentOf } from "../telemetry/trace.ts";
import type { DraftWriter } from "./draft.ts";
import type { RunJob } from "./job.ts";
import { BudgetSpent, costOf } from "./spending.ts";
import type { ModelWork, RunState } from "./state.ts";

type Question = Pick<Generation, "purpose" | "instructions" | "prompt" | "tools" | "outputSchema">;

/** Whoever asked must store `work`, or its tokens go uncounted. */
export type Reply = ModelAnswer & { work: ModelWork };

export interface RunModel {
  /** As the agent writes it. */
  name: string;
  limits: ModelLimits;
  /** What remains of the agent's `tokenBudget`. */
  tokensLeft(): number;
  /** Rejects with a `ModelError`, with `BudgetSpent`, or with the reason of a cancel. */
  ask(question: Question): Promise<Reply>;
}

export function tokenBudgetOf({ origin }: RunState, agent: CatalogAgent | undefined): number {
  return Math.min(
    agent?.definition.tokenBudget ?? Infinity,
    origin.parent?.tokenBudget ?? Infinity,
  );
}

export function tokensUsedBy({ usage }: RunState): number {
  return usage.inputTokens + usage.outputTokens;
}

/** Throws a `ModelError` if there is no such model. */
export function runModel(
  job: RunJob,
  agent: CatalogAgent,
  name: string,
  draft: DraftWriter,
): RunModel {
  const { state: run, env, signal, runtime } = job;
  const { settings = {} } = agent.definition;
  const tokenBudget = tokenBudgetOf(run, agent);
  const tokensLeft = (): number => tokenBudget - tokensUsedBy(run);
  const usdOf = (usage: ModelWork["usage"]): number | undefined =>
    costOf(runtime.prices, name, usage);

  async function ask(question: Question): Promise<Reply> {
    const isTurn = question.purpose === "turn";
    const step = isTurn ? `step ${run.steps.length}` : `summary ${run.summaries.length}`;
    const trace = childSpan(run.origin.trace, step);
    let startedAt = 0;
    const generation: Generation = {
      ...question,
      model: name,
      // A limit meant for the agent's answers could leave a summary no room.
      settings: isTurn ? settings : { ...settings, maxOutputTokens: undefined },
      env,
      signal,
      traceparent: traceparentOf(trace),
      onText: isTurn ? draft.write : () => {},
      onReasoning: isTurn && run.showsReasoning ? draft.think : undefined,
      async onAttempt() {
        if (tokensLeft() <= 0) {
          const message = `The run has used its budget of ${tokenBudget} tokens.`;
          throw new BudgetSpent("token_budget", message);
        }
        await runtime.budgets?.demandRoom(run, name, env);
        job.slice.spend();
        startedAt = Date.now();
      },
      onDiscard(usage, error) {
        job.append({ type: "attempt", model: name, startedAt, usage, usd: usdOf(usage), error });
        if (!run.ending) draft.rewind();
      },
    };
    const { model, usage, warnings, ...answer } = await traced(
      modelSpan(name),
      trace,
      () => runtime.models.generate(generation),
      (answered) => usageAttributes(answered.usage),
    );
    signal.throwIfAborted();
    return {
      ...answer,
      work: {
        model,
        startedAt,
        usage,
        usd: usdOf(usage),
        ...(warnings.length > 0 && { warnings }),
      },
    };
  }

  return { name, limits: runtime.models.limitsOf(name, env), tokensLeft, ask };
}
