// The part of a session that the model sees: the latest summary, and the messages after it.

import { Buffer } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { textOf } from "../../models/parts.ts";
import type { ModelMessage } from "../../models/provider.ts";
import { weighText } from "../../util/weigh.ts";
import { type Position, type RunState, type Summary, summariesOf } from "../state.ts";
import { messagesOf, type ResultSource } from "./messages.ts";

const BYTES_PER_TOKEN = 3.5;
const MESSAGE_BYTES = 192;
const VALUE_BYTES = 16;

/** The most that a window holds of images and files, which take far more memory than tokens. */
const MAX_DATA_CHARS = 16_000_000;
const LEFT_OUT = "[An image or a file, left out to make room for later ones.]";

const UNANSWERED: ModelMessage = {
  role: "assistant",
  content:
    "[I was stopped before I could answer that, and the user knows. I will act on it only if asked again.]",
};

export interface Entry {
  position: Position;
  message: ModelMessage;
  tokens: number;
  /** What it takes in memory. */
  bytes: number;
}

export interface Window {
  summary?: Summary;
  /** Later summaries that only one fallback model needs, by its name. */
  fallbackSummaries?: Map<string, Summary>;
  entries: Entry[];
  /** The size of the context as the model last reported it, if it has since the summary. */
  reportedTokens: number;
}

/** What the window is read from. Runs go by the number of their job. */
export interface StoredRuns extends ResultSource {
  /** The first run since the last reset. */
  first(): number;
  /** The latest summary, unless a reset has hidden it. */
  latestSummary(): Summary | undefined;
  between(first: number, last: number): Iterable<[number, RunState]>;
}

/** Builds a session's windows. It remembers the runs that have ended, since those never change. */
export class History {
  readonly #runs: StoredRuns;
  /**
   * The window as it stood before run `before`, in the conversation that began with run `first`.
   * It is held weakly, since an isolate may have any number of idle sessions.
   */
  #known: WeakRef<{ first: number; before: number; window: Window }> | undefined;

  constructor(runs: StoredRuns) {
    this.#runs = runs;
  }

  /** The window of a run that has not ended. Runs that a summary covers are never read. */
  windowOf(job: number, run: RunState): Window {
    const runs = this.#runs;
    const first = runs.first();
    let known = this.#known?.deref();
    // A summary that reaches into the last run no longer holds if that has been retracted.
    const mayBeStale =
      known && known.before < job && known.window.summary?.until[0] === known.before;
    if (known?.first !== first || known.before > job || mayBeStale) {
      const summary = runs.latestSummary();
      const window = { summary, entries: [], reportedTokens: 0 };
      known = { first, before: summary?.until[0] ?? first, window };
    }
    if (known.before < job) {
      const window = extendWindow(known.window, runs.between(known.before, job - 1), runs);
      known = { first, before: job, window };
    }
    this.#known = new WeakRef(known);
    return extendWindow(known.window, [[job, run]], runs);
  }
}

/** The window after these runs, which follow `before` in order. Summarised messages are not read. */
function extendWindow(
  before: Window,
  runs: Iterable<[number, RunState]>,
  source: ResultSource,
): Window {
  let { summary, fallbackSummaries, reportedTokens } = before;
  let entries = [...before.entries];
  for (const [job, state] of runs) {
    const summaries = summariesOf(job, state);
    const contextTokens = state.isRetracted ? 0 : state.contextTokens;
    for (const made of summaries) {
      if (made.onlyFor) fallbackSummaries = new Map(fallbackSummaries).set(made.onlyFor, made);
    }
    const own = summaries.findLast(({ onlyFor }) => !onlyFor);
    if (own && !(summary && precedes(own.until, summary.until))) {
      summary = own;
      entries = entriesAfter(own, entries);
    }
    if (own || contextTokens > 0) reportedTokens = contextTokens;
    if (state.isRetracted) continue;
    const from = summary?.until[0] === job ? summary.until[1] : 0;
    for (const [index, message, { opens }] of messagesOf(state, source, from)) {
      if (opens) closeUnanswered(entries, message);
      entries.push(entryOf([job, index], message));
      if (dataCharsOf(message) > 0) leaveOutOldData(entries);
    }
  }
  return { summary, fallbackSummaries, entries, reportedTokens };
}

/**
 * A run that failed or was cancelled may leave the user's message last. APIs join it to the next
 * one, and a model would then do both. So the same message again replaces it, and any other is kept
 * apart from it by a note.
 */
function closeUnanswered(entries: Entry[], next?: ModelMessage): void {
  const index = entries.findLastIndex(({ message }) => !isBlank(message));
  const last = entries[index];
  if (last?.message.role !== "user") return;
  if (next?.role === "user" && isDeepStrictEqual(last.message.content, next.content)) {
    entries.splice(index);
    closeUnanswered(entries);
  } else {
    entries.push(entryOf((entries.at(-1) as Entry).position, UNANSWERED));
  }
}

/** An entry keeps its `tokens`, so the window is summarised no later than it would have been. */
function leaveOutOldData(entries: Entry[]): void {
  let chars = entries.reduce((sum, { message }) => sum + dataCharsOf(message), 0);
  for (const [index, entry] of entries.entries()) {
    if (chars <= MAX_DATA_CHARS) return;
    const { message } = entry;
    if (message.role === "assistant" || dataCharsOf(message) === 0) continue;
    chars -= dataCharsOf(message);
    const shorter = { ...message, content: textOf(message.content, LEFT_OUT) };
    entries[index] = { ...entry, message: shorter, bytes: bytesOf(shorter) };
  }
}

function dataCharsOf({ content }: ModelMessage): number {
  if (typeof content === "string") return 0;
  return content.reduce((sum, part) => sum + ("data" in part ? part.data.length : 0), 0);
}

function isBlank(message: ModelMessage): boolean {
  return message.role === "assistant" && !message.toolCalls && !message.content.trim();
}

/** The window as one model sees it. */
export function windowFor(window: Window, model: string): Window {
  const own = window.fallbackSummaries?.get(model);
  if (!own || (window.summary && !precedes(window.summary.until, own.until))) return window;
  return { summary: own, entries: entriesAfter(own, window.entries), reportedTokens: 0 };
}

function entriesAfter({ until }: Summary, entries: Entry[]): Entry[] {
  return entries.filter(({ position }) => !precedes(position, until));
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

/** The window's tokens: our estimate, or the model's own count less `preamble` if that is higher. */
export function sizeOf({ summary, entries, reportedTokens }: Window, preamble: number): number {
  const estimate = entries.reduce(
    (sum, entry) => sum + entry.tokens,
    tokensIn(summary?.text ?? ""),
  );
  return Math.max(estimate, reportedTokens - preamble);
}

/** An estimate that errs on the high side. */
export function tokensIn(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

function entryOf(position: Position, message: ModelMessage): Entry {
  return { position, message, tokens: tokensOf(message), bytes: bytesOf(message) };
}

/** Its role, IDs and names count as `MESSAGE_BYTES`. */
function bytesOf(message: ModelMessage): number {
  let bytes = MESSAGE_BYTES + bytesIn(message.content);
  if (message.role !== "assistant") return bytes;
  for (const { input } of message.toolCalls ?? []) bytes += MESSAGE_BYTES + bytesIn(input);
  return bytes + bytesIn(message.replay);
}

/** A history is mostly text, so this comes near `weigh` without writing it all out. */
function bytesIn(value: unknown): number {
  if (typeof value === "string") return weighText(value);
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce((sum, member) => sum + bytesIn(member), VALUE_BYTES);
}

function tokensOf(message: ModelMessage): number {
  const { content } = message;
  let tokens = 4;
  if (typeof content === "string") {
    tokens += tokensIn(content);
  } else {
    // A large image or file counts for more than it costs, which also bounds the window's bytes.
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
