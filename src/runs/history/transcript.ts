// A run's messages as callers read them.

import type { ToolCall, TranscriptMessage } from "../../api/types.ts";
import { isoTime } from "../../util/time.ts";
import { type RunState, viewRun } from "../state.ts";
import { messagesOf, publicMessage, type ResultSource } from "./messages.ts";

/** From number `from`, each with its number. */
export function* transcriptOf(
  run: RunState,
  source: ResultSource,
  from = 0,
): Generator<[number, TranscriptMessage]> {
  const { runId, status: runStatus, error: runError } = viewRun(run);
  for (const [index, stored, { at, marks, isReminder }] of messagesOf(run, source, from)) {
    if (isReminder) continue;
    const message = publicMessage(stored);
    if (message.role === "assistant") {
      message.toolCalls = message.toolCalls?.map((call) => asItRan(run, call));
    }
    yield [index, { ...message, ...marks, createdAt: isoTime(at), runId, runStatus, runError }];
  }
}

function asItRan({ calls }: RunState, asked: ToolCall): ToolCall & { originalInput?: unknown } {
  const call = calls.get(asked.callId);
  const wasEdited = call?.decisions?.some(({ originalInput }) => originalInput !== undefined);
  return wasEdited ? { ...asked, input: call?.input, originalInput: asked.input } : asked;
}
