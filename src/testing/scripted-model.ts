import { aliasOf } from "../api/names.ts";
import type { ModelAnswer, ModelLimits, ModelRequest, Provider } from "../models/provider.ts";
import type { Awaitable } from "../util/time.ts";

/** A final answer, the calls of one turn as `[tool, input]`, or a whole answer. */
export type ScriptedAnswer = string | [tool: string, input?: unknown][] | ModelAnswer;
export type ScriptedTurn = ScriptedAnswer | ((request: ModelRequest) => Awaitable<ScriptedAnswer>);

export interface ScriptedModel extends Provider {
  /** What the model was sent, oldest first. */
  requests: ModelRequest[];
}

/**
 * A model that plays `turns` in every run. It finds its place in the transcript, not in a counter,
 * so it says the same when a crash makes the Worker ask again. A function answers every request.
 *
 * @example scriptedModel([[["orders.get", { orderId: "A-1001" }]], "It has shipped."])
 */
export function scriptedModel(
  turns: ScriptedTurn[] | Extract<ScriptedTurn, (request: never) => unknown>,
  limits: ModelLimits = { contextTokens: 200_000, outputTokens: 8000 },
): ScriptedModel {
  const requests: ModelRequest[] = [];
  return {
    limits,
    requests,
    async generate(request) {
      requests.push(request);
      const turn = typeof turns === "function" ? turns : nextTurn(turns, request);
      const answer = typeof turn === "function" ? await turn(request) : turn;
      if (typeof answer === "string") return { text: answer };
      if (!Array.isArray(answer)) return answer;
      return {
        text: "",
        calls: answer.map(([tool, input = {}]) => ({ name: aliasOf(tool), input })),
      };
    },
  };
}

function nextTurn(turns: ScriptedTurn[], { messages, purpose }: ModelRequest): ScriptedTurn {
  if (purpose === "summary") return "A scripted summary.";
  const run = messages.slice(messages.findLastIndex((one) => one.role === "user" && !one.midRun));
  const turn = turns[run.filter(({ role }) => role === "assistant").length];
  if (turn === undefined) throw new Error(`The script has only ${turns.length} turns.`);
  return turn;
}
