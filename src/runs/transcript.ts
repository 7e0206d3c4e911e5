import type { Message } from "../api/types.ts";
import type { CallRecord } from "../calls/record.ts";
import type { ModelMessage, ModelTurn } from "../models/provider.ts";
import type { Turn } from "./events.ts";
import { type ResultSource, resultMessage } from "./results.ts";
import type { RunJob } from "./state.ts";

/**
 * A run's messages from number `from`, each with its number. Once the run has ended they never
 * change, and every call has a result. Until then they only grow: a turn's results appear in call
 * order, up to the first that is missing.
 */
export function* messagesOf(
  { run, calls }: RunJob,
  source: ResultSource,
  from = 0,
): Generator<[number, ModelMessage]> {
  let index = -1;
  const isWanted = (): boolean => ++index >= from;
  for (const message of run.history ?? []) if (isWanted()) yield [index, message];
  if (isWanted()) yield [index, { role: "user", content: run.input }];
  for (const step of run.steps) {
    if (step.type === "feedback") {
      if (isWanted()) yield [index, { role: "user", content: step.text }];
      continue;
    }
    if (isWanted()) yield [index, turnMessage(step)];
    for (const { callId, name } of step.calls) {
      const call = calls.get(callId) as CallRecord;
      const abandoned = run.abandoned?.has(call) ?? false;
      if (!call.outcome && !abandoned) return;
      if (isWanted()) yield [index, resultMessage(call, name, abandoned, source)];
    }
  }
  if (run.ending?.draft && isWanted()) {
    yield [index, { role: "assistant", content: run.ending.draft }];
  }
}

export function turnMessage({ text, calls, model, replay, unmarked }: Turn): ModelTurn {
  const toolCalls =
    calls.length > 0
      ? calls.map(({ callId, name, input, providerId }) => ({ callId, name, input, providerId }))
      : undefined;
  return { role: "assistant", content: text, toolCalls, model, replay, unmarked };
}

/** A message without what only its provider may see. */
export function publicMessage(message: ModelMessage): Message {
  if (message.role !== "assistant") return message;
  const toolCalls = message.toolCalls?.map(({ providerId, ...call }) => call);
  return { role: "assistant", content: message.content, toolCalls };
}
