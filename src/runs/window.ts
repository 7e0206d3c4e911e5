// The part of a session that the model sees: the latest summary, and the messages after it.
import { Buffer } from "node:buffer";
import type { ModelMessage } from "../models/provider.ts";
import type { Position, RunJob, Summary } from "./state.ts";
import { messagesOf } from "./transcript.ts";

const BYTES_PER_TOKEN = 3.5;

export interface Entry {
  position: Position;
  message: ModelMessage;
  tokens: number;
}

export interface Window {
  summary?: Summary;
  entries: Entry[];
  /** The size of the context as the model last reported it, if it has since the summary. */
  reportedTokens: number;
}

export const EMPTY_WINDOW: Window = { entries: [], reportedTokens: 0 };

/** The window after these runs, which follow `before` in order. */
export function extendWindow(
  before: Window,
  runs: Iterable<[number, RunJob]>,
  resultChars: number,
): Window {
  let { summary, reportedTokens } = before;
  const entries = [...before.entries];
  for (const [job, state] of runs) {
    messagesOf(state, resultChars).forEach((message, index) => {
      entries.push({ position: [job, index], message, tokens: tokensOf(message) });
    });
    const { summaries, contextTokens } = state.run;
    summary = summaries.at(-1) ?? summary;
    if (summaries.length > 0 || contextTokens > 0) reportedTokens = contextTokens;
  }
  const [job, index] = summary?.until ?? [0, 0];
  const kept = entries.filter(({ position }) => (position[0] - job || position[1] - index) >= 0);
  return { summary, entries: kept, reportedTokens };
}

export function messagesIn({ summary, entries }: Window): ModelMessage[] {
  const messages = entries.map((entry) => entry.message);
  if (!summary) return messages;
  return [
    { role: "user", content: `A summary of the conversation so far:\n\n${summary.text}` },
    ...messages,
  ];
}

/** An estimate that errs on the high side. */
export function tokensIn(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

function tokensOf(message: ModelMessage): number {
  const { content } = message;
  let tokens = 4;
  if (typeof content === "string") tokens += tokensIn(content);
  else {
    // A large image counts for more than it costs, which also bounds the window's bytes.
    for (const part of content) {
      if (part.type === "text") tokens += tokensIn(part.text);
      else tokens += Math.max(1600, "data" in part ? part.data.length / 100 : 0);
    }
  }
  if (message.role === "assistant") {
    for (const call of message.toolCalls ?? []) tokens += 16 + tokensIn(JSON.stringify(call.input));
  }
  return tokens;
}
