import type {
  ContentBlock,
  RawContentBlockDelta,
  RawMessageStreamEvent,
  StopReason,
} from "@anthropic-ai/sdk/resources/messages";
import type { Usage } from "../../api/types.ts";
import { MAX_CALLS, tooManyCalls } from "../answer.ts";
import { decodeCalls, type RawCall } from "../arguments.ts";
import { cutShort } from "../failures.ts";
import { type ModelAnswer, ModelError, type ModelRequest } from "../provider.ts";
import { brokenEvent, createMeter, readEvents } from "../wire.ts";

const STOPS: Partial<Record<StopReason, ModelAnswer["stopped"]>> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "refusal",
};

const COUNTS = [
  "input_tokens",
  "output_tokens",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
] as const;

type Count = (typeof COUNTS)[number];
type Counts = Partial<Record<Count, number>>;

export async function readAnswer(
  response: Response,
  request: ModelRequest,
): Promise<ModelAnswer & { blocks: ContentBlock[] }> {
  const blocks: ContentBlock[] = [];
  const latest = new Map<number, ContentBlock>();
  const json = new Map<ContentBlock, string>();
  const tokens: Counts = {};
  const keep = createMeter(request);
  let reason: StopReason | null | undefined;
  let text = "";

  function say(delta: string): void {
    text += delta;
    request.onText(delta);
  }

  function begin(index: number, block: ContentBlock): void {
    keep(block);
    // Some proxies give every block the same index, so a new one does not replace the old.
    latest.set(index, block);
    if (blocks.push(block) > MAX_CALLS) throw tooManyCalls();
    if (block.type === "thinking") block.thinking ??= "";
    if (block.type !== "text") return;
    block.text = keep(block.text);
    say(block.text);
  }

  function extend(block: ContentBlock | undefined, delta: RawContentBlockDelta): void {
    if (!block) throw brokenEvent();
    if (block.type === "text" && delta.type === "text_delta") {
      const piece = keep(delta.text);
      block.text += piece;
      say(piece);
    } else if (block.type === "thinking") {
      if (delta.type === "thinking_delta") {
        block.thinking += keep(delta.thinking);
        request.onReasoning?.(delta.thinking);
      }
      if (delta.type === "signature_delta")
        block.signature = (block.signature ?? "") + keep(delta.signature);
    } else if (delta.type === "input_json_delta") {
      json.set(block, (json.get(block) ?? "") + keep(delta.partial_json));
    }
  }

  /** Counts are running totals, and a later event may leave some out. */
  function count(usage: Partial<Record<Count, unknown>> | undefined): void {
    for (const name of COUNTS) tokens[name] = Number(usage?.[name]) || tokens[name];
    request.onUsage(usageOf(tokens));
  }

  await readEvents<RawMessageStreamEvent>(response, request, (event) => {
    if (event.type === "content_block_delta") extend(latest.get(event.index), event.delta);
    else if (event.type === "content_block_start") begin(event.index, event.content_block);
    else if (event.type === "message_start") count(event.message.usage);
    else if (event.type === "message_delta") {
      reason = event.delta.stop_reason ?? reason;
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

  const calls = blocks.flatMap((block): RawCall[] => {
    if (block.type !== "tool_use") return [];
    const sent = json.get(block) || JSON.stringify(block.input ?? {});
    return [{ providerId: block.id, name: block.name, json: sent }];
  });
  return {
    text,
    blocks,
    calls: decodeCalls(calls, STOPS[reason]),
    stopped: STOPS[reason],
  };
}

function usageOf({ input_tokens = 0, output_tokens = 0, ...cache }: Counts): Usage {
  const { cache_read_input_tokens: read = 0, cache_creation_input_tokens: written = 0 } = cache;
  return {
    inputTokens: input_tokens + read + written,
    outputTokens: output_tokens,
    cachedTokens: read,
  };
}
