// One turn: ask each of the agent's models until one answers, and store that answer with its calls.

import type { Caller } from "../auth/grants.ts";
import type { Outcome } from "../calls/outcome.ts";
import type { CallEvent } from "../calls/state.ts";
import type { CatalogAgent } from "../catalog/agent.ts";
import { ModelError, type RequestedCall } from "../models/provider.ts";
import { logException, logLine } from "../telemetry/log.ts";
import { createDraftWriter } from "./draft.ts";
import { askWithHistory } from "./history/prompt.ts";
import { HeldWindow } from "./history/room.ts";
import type { RunJob } from "./job.ts";
import { type Reply, runModel } from "./model.ts";
import { failed, type Offer, offerOf, type PlannedCall } from "./search.ts";
import { contextOf } from "./setup.ts";
import type { Turn } from "./state.ts";

/**
 * Stores no turn if summarising spends the job's slice first. Rejects with a `ModelError` if no
 * model answered, or with `BudgetSpent`.
 */
export async function takeTurn(job: RunJob, agent: CatalogAgent, owner: Caller): Promise<void> {
  using window = new HeldWindow(job);
  const draft = createDraftWriter(job);
  const failures: ModelError[] = [];
  let largestContext = 0;
  for (const name of modelsOf(job, agent, owner)) {
    try {
      const model = runModel(job, agent, name, draft);
      largestContext = Math.max(largestContext, model.limits.contextTokens);
      const { tools, plan } = offerOf(job, agent, owner, model.limits);
      const reply = await askWithHistory(job, agent, model, { window, tools, largestContext });
      if (!reply) return;
      const calls = await planCalls(job, reply.calls ?? [], plan);
      draft.finish(reply.text);
      storeTurn(job, agent, reply, calls);
      return;
    } catch (error) {
      if (!(error instanceof ModelError) || error.kind === "bad_call") throw error;
      logLine({ event: "model_failed", model: name, traceId: job.state.origin.trace.traceId });
      failures.push(new ModelError(error.kind, `${name}: ${error.message}`));
    }
  }
  const kind = failures.every(({ kind }) => kind === "overflow") ? "overflow" : "fatal";
  throw new ModelError(kind, failures.map(({ message }) => message).join("\n"));
}

function modelsOf(
  job: RunJob,
  { name, definition: { model } }: CatalogAgent,
  owner: Caller,
): string[] {
  const { env, state, signal } = job;
  try {
    const models = [
      typeof model === "function" ? model(env, { ...contextOf(job, owner), signal }) : model,
    ].flat();
    if (models.length > 0 && models.every((entry) => typeof entry === "string" && entry)) {
      return models;
    }
  } catch (error) {
    logException(error, env, { runId: state.origin.runId, traceId: state.origin.trace.traceId });
  }
  throw new ModelError(
    "fatal",
    `The agent "${name}" has no model. Is the variable that names it set?`,
  );
}

async function planCalls(
  job: RunJob,
  requested: RequestedCall[],
  plan: Offer["plan"],
): Promise<PlannedCall[]> {
  const limit = job.runtime.limits.batchSize;
  const message = `A turn may make ${limit} calls, not ${requested.length}. None was made.`;
  const tooMany = requested.length > limit && failed("too_many_calls", message);
  const calls = await Promise.all(requested.map(plan));
  job.signal.throwIfAborted();
  return calls.map((call) => ({ ...call, outcome: tooMany || outcomeOf(call) }));
}

function outcomeOf({ name, target, problem, outcome }: PlannedCall): Outcome | undefined {
  if (!target) return outcome ?? failed("unknown_tool", `There is no tool named "${name}".`);
  return problem ? failed("invalid_input", problem) : outcome;
}

/** Calls that need not or cannot run get their results in the same commit as the turn. */
function storeTurn(job: RunJob, agent: CatalogAgent, reply: Reply, calls: PlannedCall[]): void {
  const { text, stopped, replay, unmarked, work } = reply;
  const turn: Turn = { type: "turn", text, calls: [], ...work, stopped, replay };
  if (unmarked) turn.unmarked = true;
  const endings: CallEvent[] = [];
  for (const call of calls) {
    const { name, providerId, wrapped, outcome } = call;
    const callId = job.newCallId();
    // Tool names are logged, so one that the model made up is not kept as the call's tool.
    const { tool = "unknown", digest = "" } = call.target ?? {};
    const given = call.input ?? {};
    const input = agent.tools.get(tool)?.coerce(given) ?? given;
    turn.calls.push({ callId, tool, digest, input, name, providerId, wrapped });
    if (outcome) endings.push({ type: "call.ended", callId, outcome });
  }
  job.append(turn, ...endings);
}
