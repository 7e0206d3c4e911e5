import type { Failure } from "../api/types.ts";
import type { CallEvent } from "../calls/record.ts";
import type { CatalogAgent, ToolContract } from "../catalog/catalog-agent.ts";
import type { ModelAnswer, RequestedCall } from "../models/provider.ts";
import type { Turn } from "./events.ts";
import type { Runner } from "./runner.ts";

/** Calls that cannot run get their results in the same commit as the turn. */
export function recordTurn(
  runner: Runner,
  agent: CatalogAgent,
  answer: ModelAnswer & { model: string },
  startedAt: number,
): void {
  const { text, calls: requested = [], model, usage = {}, stopped, replay, unmarked } = answer;
  const turn: Turn = { type: "turn", text, calls: [], model, startedAt, usage, stopped, replay };
  if (unmarked) turn.unmarked = true;
  const refusals: CallEvent[] = [];
  for (const call of requested) {
    const { name, providerId } = call;
    const callId = runner.newCallId();
    const contract = runner.contracts().find((tool) => tool.name === name || tool.tool === name);
    // A name that the model made up is its own text, and must not reach a log line.
    const { tool = "unknown", digest = "" } = contract ?? {};
    const given = call.input ?? {};
    const input = agent.tools.get(tool)?.coerce(given) ?? given;
    turn.calls.push({ callId, tool, digest, input, name, providerId });
    const error = refusalOf(call, contract, requested.length, runner.limits.batchSize);
    if (error) refusals.push({ type: "call.ended", callId, outcome: { status: "error", error } });
  }
  runner.append(turn, ...refusals);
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
