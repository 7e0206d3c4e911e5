// A call's result as a model reads it.
import type { Part, ToolMessage } from "../api/types.ts";
import type { Outcome } from "../calls/outcome.ts";
import type { CallRecord } from "../calls/record.ts";
import type { Content, ContentBlock } from "../catalog/content.ts";

/** The most base64 that every provider takes for one image. */
const MAX_IMAGE_CHARS = 5_000_000;

type Shown = ToolMessage["content"];

export interface ResultSource {
  /** The most characters of one result. */
  limit: number;
  /** What was stored aside at this row. */
  read(row: number): Shown;
}

export function resultMessage(
  call: CallRecord,
  name: string,
  abandoned: boolean,
  { limit, read }: ResultSource,
): ToolMessage {
  const { callId, outcome } = call;
  const known = abandoned ? undefined : outcome;
  let content: Shown = `Error (unknown): ${call.doubt?.message}`;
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
