// The part of a session that the model sees: the latest summary, and the messages after it.

import { Buffer } from "node:buffer";
import type { ModelMessage } from "../models/provider.ts";
import type { Position, Summary } from "./events.ts";
import type { ResultSource } from "./results.ts";
import type { RunJob } from "./state.ts";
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

/** The window after these runs, which follow `before` in order. Summarised messages are not read. */
export function extendWindow(
  before: Window,
  runs: Iterable<[number, RunJob]>,
  source: ResultSource,
): Window {
  let { summary, reportedTokens } = before;
  let entries = [...before.entries];
  for (const [job, state] of runs) {
    const { summaries, contextTokens } = state.run;
    const own = summaries.at(-1);
    if (own && !(summary && precedes(own.until, summary.until))) {
      summary = own;
      entries = entries.filter(({ position }) => !precedes(position, own.until));
    }
    if (own || contextTokens > 0) reportedTokens = contextTokens;
    const from = summary?.until[0] === job ? summary.until[1] : 0;
    for (const [index, message] of messagesOf(state, source, from)) {
      entries.push({ position: [job, index], message, tokens: tokensOf(message) });
    }
  }
  return { summary, entries, reportedTokens };
}

function precedes([job, index]: Position, [otherJob, otherIndex]: Position): boolean {
  return (job - otherJob || index - otherIndex) < 0;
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
  if (typeof content === "string") {
    tokens += tokensIn(content);
  } else {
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
