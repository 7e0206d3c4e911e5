// One turn: ask each of the agent's models until one answers, and store that answer with its calls.

import type { Failure } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { CallEvent } from "../calls/state.ts";
import type { CatalogAgent, ToolContract } from "../catalog/agent.ts";
import { ModelError, type RequestedCall } from "../models/provider.ts";
import { logException, logLine } from "../telemetry/log.ts";
import { createDraftWriter } from "./draft.ts";
import { askWithHistory } from "./history/prompt.ts";
import type { RunJob } from "./job.ts";
import { type Reply, runModel } from "./model.ts";
import { contextOf } from "./setup.ts";
import type { Turn } from "./state.ts";

/**
 * Stores no turn if summarising spends the job's slice first. Rejects with a `ModelError` if no
 * model answered, or with `BudgetSpent`.
 */
export async function takeTurn(job: RunJob, agent: CatalogAgent, owner: Caller): Promise<void> {
  const draft = createDraftWriter(job);
  const failures: ModelError[] = [];
  let largestContext = 0;
  for (const name of modelsOf(job, agent, owner)) {
    try {
      const model = runModel(job, agent, name, draft);
      largestContext = Math.max(largestContext, model.limits.contextTokens);
      const reply = await askWithHistory(job, agent, model, largestContext);
      if (!reply) return;
      draft.finish(reply.text);
      storeTurn(job, agent, reply);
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

/** Calls that cannot run get their results in the same commit as the turn. */
function storeTurn(job: RunJob, agent: CatalogAgent, reply: Reply): void {
  const { text, calls: requested = [], stopped, replay, unmarked, work } = reply;
  const turn: Turn = { type: "turn", text, calls: [], ...work, stopped, replay };
  if (unmarked) turn.unmarked = true;
  const refusals: CallEvent[] = [];
  for (const call of requested) {
    const { name, providerId } = call;
    const callId = job.newCallId();
    const contract = job.contracts().find((tool) => tool.name === name || tool.tool === name);
    // Tool names are logged, so one that the model made up is not kept as the call's tool.
    const { tool = "unknown", digest = "" } = contract ?? {};
    const given = call.input ?? {};
    const input = agent.tools.get(tool)?.coerce(given) ?? given;
    turn.calls.push({ callId, tool, digest, input, name, providerId });
    const error = refusalOf(call, contract, requested.length, job.runtime.limits.batchSize);
    if (error) refusals.push({ type: "call.ended", callId, outcome: { status: "error", error } });
  }
  job.append(turn, ...refusals);
}

function refusalOf(
  call: RequestedCall,
  contract: ToolContract | undefined,
  count: number,
  limit: number,
): Failure | undefined {
  if (count > limit) {
    return {
      code: "too_many_calls",
      message: `A turn may make ${limit} calls, not ${count}. None was made.`,
    };
  }
  if (!contract) return { code: "unknown_tool", message: `There is no tool named "${call.name}".` };
  return call.problem ? { code: "invalid_input", message: call.problem } : undefined;
}
