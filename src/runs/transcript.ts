import type { Message } from "../api.ts";
import type { CallRecord } from "../calls/record.ts";
import type { ModelMessage, ModelTurn } from "../models/provider.ts";
import { resultMessage } from "./results.ts";
import type { RunJob, Turn } from "./state.ts";

/**
 * A run's messages. Once the run has ended they never change, and every call has a result. Until
 * then they only grow: a turn's results appear in call order, up to the first that is missing.
 */
export function messagesOf({ run, calls }: RunJob, resultChars: number): ModelMessage[] {
  const messages: ModelMessage[] = [...(run.history ?? []), { role: "user", content: run.input }];
  for (const step of run.steps) {
    if (step.type === "feedback") {
      messages.push({ role: "user", content: step.text });
      continue;
    }
    messages.push(turnMessage(step));
    for (const { callId, name } of step.calls) {
      const call = calls.get(callId) as CallRecord;
      const abandoned = run.abandoned?.has(call) ?? false;
      if (!call.outcome && !abandoned) return messages;
      messages.push(resultMessage(call, name, abandoned, resultChars));
    }
  }
  if (run.ending?.draft) messages.push({ role: "assistant", content: run.ending.draft });
  return messages;
}

export function turnMessage({ text, calls, model, replay }: Turn): ModelTurn {
  const toolCalls =
    calls.length > 0
      ? calls.map(({ callId, name, input, providerId }) => ({ callId, name, input, providerId }))
      : undefined;
  return { role: "assistant", content: text, toolCalls, model, replay };
}

/** A message without what only its provider may see. */
export function publicMessage(message: ModelMessage): Message {
  if (message.role !== "assistant") return message;
  const toolCalls = message.toolCalls?.map(({ providerId, ...call }) => call);
  return { role: "assistant", content: message.content, toolCalls };
}
