// Turns what a server returned into content that every client accepts, and loses none of it.

import type * as z from "zod";
import { BLOCK, type ContentBlock } from "../../catalog/content.ts";
import type { PromptMessage } from "../../catalog/entries/prompt.ts";
import { isObject, parseOr, quoteInexact, withoutNulls } from "../../util/json.ts";

export interface ToolResult {
  blocks: ContentBlock[];
  structured?: unknown;
  failed: boolean;
}

/** Servers that dump Python's models without their aliases write the names in snake case. */
export function readToolResult(result: Record<string, unknown>, hasSchema: boolean): ToolResult {
  const {
    content = [],
    structured_content,
    structuredContent = structured_content,
    is_error = false,
    isError = is_error,
    resultType,
    _meta,
    ...rest
  } = result;
  const blocks = [content].flat().flatMap((block) => (block === null ? [] : blockOf(block)));
  const bare = structuredContent ?? (Object.keys(rest).length > 0 ? rest : undefined);
  if (blocks.length === 0 && bare !== undefined) blocks.push(textOf(bare));
  // A server from before structured content, or a proxy that drops it, still has it as text.
  const text = blocks.length === 1 && blocks[0]?.type === "text" ? blocks[0].text : "";
  const structured =
    structuredContent ?? (hasSchema ? parseOr(quoteInexact(text), undefined) : undefined);
  return { blocks, structured, failed: !/^(false|0|)$/i.test(String(isError)) };
}

/** A prompt's messages. MCP has no role for a system message, so that becomes the user's. */
export function readPromptMessages(messages: unknown[]): PromptMessage[] {
  return messages.filter(isObject).flatMap(({ role, content }) =>
    [content ?? []].flat().map((block) => ({
      role: role === "assistant" ? role : ("user" as const),
      content: blockOf(block),
    })),
  );
}

/** An optional field that is wrong is left out. A block that is still no block becomes text. */
function blockOf(given: unknown): ContentBlock {
  if (!isObject(given)) return textOf(given);
  const block = withoutNulls(given, 2);
  block.type ??= "text";
  block.mimeType ??= block.mime_type;
  if (block.type === "text" && !("text" in given)) return textOf(given);
  if (block.type === "text") block.text = textOf(block.text ?? "").text;
  if (block.type === "resource_link") block.name ??= block.uri;
  if (typeof block.data === "string") {
    const [prefix = "", mimeType] = /^data:([^;,]*)[^,]*;base64,/.exec(block.data) ?? [];
    block.data = block.data.slice(prefix.length).replaceAll("-", "+").replaceAll("_", "/");
    block.mimeType ??= mimeType;
  }
  const first = BLOCK.safeParse(block);
  if (first.success) return first.data;
  for (const issue of first.error.issues) leaveOut(block, issue);
  return BLOCK.safeParse(block).data ?? textOf(given);
}

function leaveOut(block: Record<string, unknown>, { path }: z.core.$ZodIssue): void {
  const [field = "", member] = path.map(String);
  const value = block[field];
  if (isObject(value) && member) delete value[member];
  else delete block[field];
}

function textOf(value: unknown): { type: "text"; text: string } {
  return { type: "text", text: typeof value === "string" ? value : JSON.stringify(value) };
}
