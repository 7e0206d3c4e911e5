// A run's stored events as messages, for its model and for the transcript.

import type { Message, Part, ToolMessage } from "../../api/types.ts";
import type { Outcome } from "../../calls/outcome.ts";
import type { CallRecord } from "../../calls/state.ts";
import type { Content, ContentBlock } from "../../catalog/content.ts";
import type { ModelMessage, ModelTurn } from "../../models/provider.ts";
import type { RunState, Turn } from "../state.ts";

/** The most base64 that every provider takes for one image. */
const MAX_IMAGE_CHARS = 5_000_000;

type Shown = ToolMessage["content"];

export interface ResultSource {
  /** The most characters of one result. */
  limit: number;
  /** What was stored aside at this row. */
  read(row: number): Shown;
}

/**
 * A run's messages from number `from`, each with its number. Once the run has ended they never
 * change, and every call has a result. Until then they only grow: a turn's results appear in call
 * order, up to the first that is missing.
 */
export function* messagesOf(
  run: RunState,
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
      const call = run.calls.get(callId) as CallRecord;
      const wasLeftOpen = run.leftOpen?.has(call) ?? false;
      if (!call.outcome && !wasLeftOpen) return;
      if (isWanted()) yield [index, resultMessage(call, name, wasLeftOpen, source)];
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

function resultMessage(
  call: CallRecord,
  name: string,
  wasLeftOpen: boolean,
  { limit, read }: ResultSource,
): ToolMessage {
  const { callId, outcome } = call;
  const known = wasLeftOpen ? undefined : outcome;
  let content: Shown = `Error (unknown): ${call.whyUnknown?.message}`;
  if (known) content = known.aside ? read(known.aside.shown) : showOutcome(known, limit);
  if (call.decisions?.some((decision) => decision.originalInput !== undefined)) {
    const note = cut(`An approver changed the input to ${JSON.stringify(call.input)}.`, limit);
    content =
      typeof content === "string"
        ? `${note}\n${content}`
        : [{ type: "text", text: note }, ...content];
  }
  return { role: "tool", callId, name, content, isError: known?.status !== "ok" };
}

/** A call's result as a model reads it, in at most `limit` characters of text. */
export function showOutcome(outcome: Outcome, limit: number): Shown {
  if (outcome.status === "error") {
    const { code, message } = outcome.error;
    return cut(code === "tool_error" ? message : `Error (${code}): ${message}`, limit);
  }
  const { output, outputType, outputError } = outcome;
  if (outputError) {
    return cut(`The change was made, but there is no output. ${outputError.message}`, limit);
  }
  if (outputType === "content") return showContent(output as Content, limit);
  return cut(typeof output === "string" ? output : JSON.stringify(output), limit);
}

function showContent({ content: blocks, metadata }: Content, limit: number): Shown {
  if (blocks.length === 0) return cut(JSON.stringify(metadata ?? null), limit);
  const parts = blocks.map(partOf);
  const images = parts.filter((part) => part.type === "image");
  const text = cut(
    parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
    limit,
  );
  if (images.length === 0) return text;
  return text ? [{ type: "text", text }, ...images] : images;
}

function partOf(block: ContentBlock): Part {
  const say = (text: string): Part => ({ type: "text", text });
  switch (block.type) {
    case "text":
      return say(block.text);
    case "image":
      if (block.data.length > MAX_IMAGE_CHARS) return say("[An image too large to show.]");
      return { type: "image", mimeType: block.mimeType, data: block.data };
    case "audio":
      return say(`[Audio (${block.mimeType}), not shown.]`);
    case "resource_link":
      return say(`[${block.name}: ${block.uri}]`);
    case "resource":
      return say(
        "text" in block.resource ? block.resource.text : `[Binary data: ${block.resource.uri}]`,
      );
  }
}

function cut(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const start = text.slice(0, limit).toWellFormed();
  return `${start}\n[Cut: this is the first ${limit} of ${text.length} characters.]`;
}
