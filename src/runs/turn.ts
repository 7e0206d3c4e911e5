// One turn: fit the history to the model, ask it, and store its answer with the calls that it makes.

import type { CatalogAgent, ToolContract } from "../catalog/catalog-agent.ts";
import { type Generation, type ModelAnswer, ModelError } from "../models/provider.ts";
import { logException } from "../telemetry/log.ts";
import { modelSpan, traced, usageAttributes } from "../telemetry/spans.ts";
import { childSpan, traceparentOf } from "../telemetry/trace.ts";
import { createDraftWriter } from "./draft.ts";
import { recordTurn } from "./record-turn.ts";
import type { Runner } from "./runner.ts";
import { SUMMARY_INSTRUCTIONS, summarize } from "./summarize.ts";
import { messagesIn, tokensIn, type Window } from "./window.ts";

/** The share of the room at which old turns are summarised. */
const NEARLY_FULL = 0.8;

const toolTokens = new WeakMap<ToolContract[], number>();

type Answered = ModelAnswer & { model: string };
type Question = Pick<
  Generation,
  "purpose" | "instructions" | "messages" | "tools" | "outputSchema"
>;

/** Rejects with a `ModelError` if no model answered. */
export async function takeTurn(runner: Runner, agent: CatalogAgent): Promise<void> {
  const { run } = runner.state;
  const models = modelsOf(runner, agent);
  const tools = runner.contracts();
  const outputSchema = agent.output?.json;
  const instructions = outputSchema
    ? `${run.instructions}\n\nYour final answer is JSON, and nothing else, that fits this schema:\n${JSON.stringify(outputSchema)}`
    : (run.instructions ?? "");

  const { contextTokens, outputTokens } = runner.models.limitsOf(models[0] as string, runner.env);
  const reserved = Math.min(
    agent.definition.settings?.maxOutputTokens ?? outputTokens,
    contextTokens / 4,
  );
  if (!toolTokens.has(tools)) toolTokens.set(tools, tokensIn(JSON.stringify(tools)));
  const preamble = tokensIn(instructions) + (toolTokens.get(tools) ?? 0);
  const room = Math.max(contextTokens - reserved - preamble, contextTokens / 8);

  const draft = createDraftWriter(runner);
  const ask = (question: Question): Promise<Answered> => {
    const isTurn = question.purpose === "turn";
    const step = isTurn ? `step ${run.steps.length}` : `summary ${run.summaries.length}`;
    const trace = childSpan(runner.state.origin.trace, step);
    const generation: Generation = {
      ...question,
      models,
      // A limit meant for the agent's answers could leave a summary no room.
      settings: { ...agent.definition.settings, ...(!isTurn && { maxOutputTokens: undefined }) },
      env: runner.env,
      signal: runner.signal,
      traceparent: traceparentOf(trace),
      onText: isTurn ? draft.write : () => {},
      onAttempt() {
        runner.slice.spend();
        draft.rewind();
      },
    };
    return traced(
      modelSpan(models[0] as string),
      trace,
      () => runner.models.generate(generation),
      (answer) => usageAttributes(answer.usage),
    );
  };
  const shorten = async (window: Window): Promise<boolean> => {
    const summary = await summarize(window, room, (content) =>
      ask({
        purpose: "summary",
        instructions: SUMMARY_INSTRUCTIONS,
        messages: [{ role: "user", content }],
        tools: [],
      }),
    );
    runner.signal.throwIfAborted();
    if (summary) runner.append(summary);
    return summary !== undefined;
  };

  let window = runner.window();
  if (sizeOf(window, preamble) > room * NEARLY_FULL && (await shorten(window))) {
    window = runner.window();
  }
  const question = { purpose: "turn", instructions, tools, outputSchema } as const;
  const startedAt = Date.now();
  const answer = await ask({ ...question, messages: messagesIn(window) }).catch(
    async (error: unknown) => {
      const overflow = error instanceof ModelError && error.kind === "overflow";
      if (!overflow || !(await shorten(window))) throw error;
      return ask({ ...question, messages: messagesIn(runner.window()) });
    },
  );
  runner.signal.throwIfAborted();
  draft.finish(answer.text);
  recordTurn(runner, agent, answer, startedAt);
}

function modelsOf({ env, state }: Runner, { name, definition: { model } }: CatalogAgent): string[] {
  try {
    const models = [typeof model === "function" ? model(env) : model].flat();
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

function sizeOf({ summary, entries, reportedTokens }: Window, preamble: number): number {
  const estimate = entries.reduce(
    (sum, entry) => sum + entry.tokens,
    tokensIn(summary?.text ?? ""),
  );
  return Math.max(estimate, reportedTokens - preamble);
}
