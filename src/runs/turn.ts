// One turn: ask the model, stream its text, and store its answer with the calls that it makes.

import type { Failure } from "../api/types.ts";
import type { CallEvent } from "../calls/state.ts";
import type { CatalogAgent, ToolContract } from "../catalog/agent.ts";
import {
  type Generation,
  type ModelAnswer,
  ModelError,
  type RequestedCall,
} from "../models/provider.ts";
import { logException } from "../telemetry/log.ts";
import { modelSpan, traced, usageAttributes } from "../telemetry/spans.ts";
import { childSpan, traceparentOf } from "../telemetry/trace.ts";
import { askWithHistory } from "./history/prompt.ts";
import type { AskModel } from "./history/summarize.ts";
import type { RunJob } from "./job.ts";
import type { Turn } from "./state.ts";

/** Rejects with a `ModelError` if no model answered. */
export async function takeTurn(job: RunJob, agent: CatalogAgent): Promise<void> {
  const { state: run, env, signal, runtime } = job;
  const models = modelsOf(job, agent);
  const draft = createDraftWriter(job);
  let startedAt: number | undefined;

  const ask: AskModel = (question) => {
    const isTurn = question.purpose === "turn";
    const step = isTurn ? `step ${run.steps.length}` : `summary ${run.summaries.length}`;
    const trace = childSpan(run.origin.trace, step);
    const generation: Generation = {
      ...question,
      models,
      // A limit meant for the agent's answers could leave a summary no room.
      settings: { ...agent.definition.settings, ...(!isTurn && { maxOutputTokens: undefined }) },
      env,
      signal,
      traceparent: traceparentOf(trace),
      onText: isTurn ? draft.write : () => {},
      onAttempt() {
        job.slice.spend();
        draft.rewind();
      },
    };
    if (isTurn) startedAt ??= Date.now();
    return traced(
      modelSpan(models[0] as string),
      trace,
      () => runtime.models.generate(generation),
      (answer) => usageAttributes(answer.usage),
    );
  };

  const limits = runtime.models.limitsOf(models[0] as string, env);
  const answer = await askWithHistory(job, agent, limits, ask);
  signal.throwIfAborted();
  draft.finish(answer.text);
  storeTurn(job, agent, answer, startedAt as number);
}

function modelsOf({ env, state }: RunJob, { name, definition: { model } }: CatalogAgent): string[] {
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

interface DraftWriter {
  /** A new attempt begins its text from the start. */
  rewind(): void;
  write(delta: string): void;
  /** Makes what listeners have seen equal to `text`. */
  finish(text: string): void;
}

/**
 * Streams one assistant message across retries. Text that a retry repeats is not sent again, and
 * listeners are told to drop what they have only if the retry says something else.
 */
function createDraftWriter(job: RunJob): DraftWriter {
  const run = job.state;
  let position = 0;

  function restartWith(text: string): void {
    job.append({ type: "text.reset" });
    if (text) job.streamText(text);
  }

  return {
    rewind() {
      position = 0;
    },
    write(delta) {
      if (!delta || run.ending) return;
      const seen =
        position < run.draft.length ? run.draft.slice(position, position + delta.length) : "";
      if (!delta.startsWith(seen)) restartWith(run.draft.slice(0, position) + delta);
      else if (delta.length > seen.length) job.streamText(delta.slice(seen.length));
      position += delta.length;
    },
    finish(text) {
      if (!text.startsWith(run.draft)) restartWith(text);
      else if (text.length > run.draft.length) job.streamText(text.slice(run.draft.length));
    },
  };
}

/** Calls that cannot run get their results in the same commit as the turn. */
function storeTurn(
  job: RunJob,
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
