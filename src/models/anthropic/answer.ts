import type {
  ContentBlock,
  RawContentBlockDelta,
  RawMessageStreamEvent,
  StopReason,
} from "@anthropic-ai/sdk/resources/messages";
import { decodeCalls, type RawCall } from "../arguments.ts";
import { cutShort } from "../failures.ts";
import { type ModelAnswer, ModelError, type ModelRequest } from "../provider.ts";
import { readEvents } from "../wire.ts";

const STOPS: Partial<Record<StopReason, ModelAnswer["stopped"]>> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "refusal",
};

export async function readAnswer(
  response: Response,
  request: ModelRequest,
): Promise<ModelAnswer & { blocks: ContentBlock[] }> {
  const blocks = new Map<number, ContentBlock>();
  const json = new Map<ContentBlock, string>();
  const tokens: Record<string, number> = {};
  let reason: StopReason | null | undefined;
  let text = "";

  function say(delta: string): void {
    text += delta;
    request.onText(delta);
  }

  function extend(block: ContentBlock | undefined, delta: RawContentBlockDelta): void {
    if (block?.type === "text" && delta.type === "text_delta") {
      block.text += delta.text;
      say(delta.text);
    } else if (block?.type === "thinking") {
      if (delta.type === "thinking_delta") block.thinking += delta.thinking;
      if (delta.type === "signature_delta")
        block.signature = (block.signature ?? "") + delta.signature;
    } else if (block && delta.type === "input_json_delta") {
      json.set(block, (json.get(block) ?? "") + delta.partial_json);
    }
  }

  /** Counts are running totals, and a later event may leave some out. */
  function count(usage: object | undefined): void {
    for (const [name, value] of Object.entries(usage ?? {})) if (value) tokens[name] = value;
  }

  await readEvents<RawMessageStreamEvent>(response, request, (event) => {
    if (event.type === "content_block_delta") extend(blocks.get(event.index), event.delta);
    else if (event.type === "content_block_start") {
      blocks.set(event.index, event.content_block);
      if (event.content_block.type === "text") say(event.content_block.text);
    } else if (event.type === "message_start") count(event.message.usage);
    else if (event.type === "message_delta") {
      reason = event.delta.stop_reason;
      count(event.usage);
    }
    return event.type === "message_stop";
  });
  if (!reason) throw cutShort();
  if (reason === "model_context_window_exceeded" && !text) {
    throw new ModelError("overflow", "The model's context window is full.");
  }
  if (reason === "pause_turn" || reason === "schema_enforcement_failed") {
    throw new ModelError("transient", `The model stopped with "${reason}".`);
  }

  const calls = [...blocks.values()].flatMap((block): RawCall[] => {
    if (block.type !== "tool_use") return [];
    const sent = json.get(block) || JSON.stringify(block.input ?? {});
    return [{ providerId: block.id, name: block.name, json: sent }];
  });
  const { input_tokens = 0, output_tokens = 0 } = tokens;
  const { cache_read_input_tokens: read = 0, cache_creation_input_tokens: written = 0 } = tokens;
  return {
    text,
    blocks: [...blocks.values()],
    calls: decodeCalls(calls, STOPS[reason]),
    stopped: STOPS[reason],
    usage: {
      inputTokens: input_tokens + read + written,
      outputTokens: output_tokens,
      cachedTokens: read,
    },
  };
}
