import type { ContentBlock } from "@anthropic-ai/sdk/resources/messages";
import type { Json } from "../../api/types.ts";
import { sha256 } from "../../util/hash.ts";
import { stepsOf, withCalls } from "../history.ts";
import { type Content, partsOf } from "../parts.ts";
import type { ModelRequest } from "../provider.ts";

/** A turn's blocks, and a digest of everything that came before them when they were signed. */
type Signed = { prefix: string; blocks: { type: string }[] };

export interface Transcript {
  /** Each as JSON. */
  messages: string[];
  /** The digest that the answer's thinking is bound to. */
  prefix: string;
}

/**
 * A signature binds thinking to the instructions, tools and messages before it. So thinking goes
 * back unchanged while all of those are as they were, and is left out once one has changed.
 */
export function transcriptOf(request: ModelRequest, tools: string): Transcript {
  const messages: string[] = [];
  let digest = JSON.stringify(request.instructions) + tools;
  let digested = 0;
  let userBlocks: object[] = [];

  /** Extends the digest by the messages since the last call, so each is hashed once. */
  function prefix(): string {
    digest = sha256(digest + messages.slice(digested).join());
    digested = messages.length;
    return digest;
  }

  function endUserTurn(): void {
    if (userBlocks.length > 0) messages.push(JSON.stringify({ role: "user", content: userBlocks }));
  }

  for (const step of stepsOf(request, /^[\w-]+$/)) {
    if (step.role === "user") {
      userBlocks.push(...blocksOf(step.content));
      continue;
    }
    endUserTurn();
    const uses = step.calls.map(({ id, name, input }) => ({ type: "tool_use", id, name, input }));
    const signed = step.replay as Signed | undefined;
    const replayed =
      signed && signed.prefix === prefix() && withCalls(signed.blocks, "tool_use", uses);
    const said = step.text ? blocksOf(step.text) : [];
    const content = replayed || [...said, ...uses];
    messages.push(JSON.stringify({ role: "assistant", content }));
    userBlocks = step.calls.map(({ id, result, isError }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: typeof result === "string" ? result : blocksOf(result),
      is_error: isError || undefined,
    }));
  }
  endUserTurn();

  return { messages, prefix: prefix() };
}

/** What to store with the answer to a transcript that had this `prefix`. */
export function replayOf(all: ContentBlock[], prefix: string): Json | undefined {
  const blocks = all.filter((block) => block.type !== "text" || block.text.trim());
  const isUnsigned = blocks.some((block) => block.type === "thinking" && !block.signature);
  const thinks = blocks.map(({ type }) => type.endsWith("thinking"));
  if (isUnsigned || !thinks.includes(true) || thinks.at(-1)) return undefined;
  const kept = blocks.map((block) => (block.type === "tool_use" ? { type: block.type } : block));
  const signed: Signed = { prefix, blocks: kept };
  return signed;
}

function blocksOf(content: Content): object[] {
  return partsOf(content).map((part) => {
    if (part.type === "text") return part;
    const source =
      "url" in part
        ? { type: "url", url: part.url }
        : { type: "base64", media_type: part.mimeType, data: part.data };
    return part.type === "image"
      ? { type: "image", source }
      : { type: "document", source, title: part.filename };
  });
}
