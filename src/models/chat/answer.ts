import type { JsonObject, Usage } from "../../api/types.ts";
import { decodeCalls } from "../arguments.ts";
import { cutShort, reportedFailure } from "../failures.ts";
import { type ModelAnswer, ModelError, type ModelRequest } from "../provider.ts";
import { readEvents } from "../wire.ts";
import { addDelta, type CallDelta, type Draft, finishCalls } from "./calls.ts";
import type { ChatReplay } from "./messages.ts";
import { addDetail, withoutThoughts } from "./reasoning.ts";

interface Delta {
  /** Mistral may send parts, and Workers AI sends digits as numbers. */
  content?: string | number | { type: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: CallDelta[] | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
}

interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number } | null;
  prompt_cache_hit_tokens?: number;
}

interface Chunk {
  choices?: { delta?: Delta; message?: Delta; finish_reason?: string; error?: unknown }[] | null;
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage; error?: unknown };
}

export async function readAnswer(
  response: Response,
  request: ModelRequest,
  maxTokens: number | undefined,
): Promise<ModelAnswer> {
  const drafts: Draft[] = [];
  const replay: ChatReplay = {};
  let text = "";
  let finish = "";
  let isRefusal = false;
  let counted: ChatUsage | undefined;
  const visible = withoutThoughts((delta) => {
    text += delta;
    request.onText(delta);
  });

  function add({
    content,
    refusal,
    tool_calls,
    reasoning_content,
    reasoning_details,
  }: Delta): void {
    if (Array.isArray(content)) {
      for (const part of content) if (part.type === "text") visible.write(part.text ?? "");
    } else if (content || content === 0) visible.write(`${content}`);
    if (refusal) {
      isRefusal = true;
      visible.write(refusal);
    }
    if (tool_calls) for (const delta of tool_calls) addDelta(drafts, delta, request.tools);
    if (typeof reasoning_content === "string") {
      replay.reasoning = (replay.reasoning ?? "") + reasoning_content;
    }
    if (reasoning_details?.length) {
      replay.details ??= [];
      for (const fragment of reasoning_details) addDetail(replay.details, fragment);
    }
  }

  const isDone = await readEvents<Chunk>(response, request, ({ choices, usage, x_groq }) => {
    const choice = choices?.[0];
    const error = choice?.error ?? x_groq?.error;
    if (error) throw reportedFailure(error);
    counted = usage ?? x_groq?.usage ?? counted;
    finish = choice?.finish_reason || finish;
    if (choice?.delta) add(choice.delta);
    // From a server that does not stream. After deltas it only repeats them.
    else if (choice?.message && !text && drafts.length === 0) add(choice.message);
    return false;
  });
  visible.end();

  const calls = finishCalls(drafts);
  const usage = counted && usageOf(counted);
  // Without a finish reason, the stream may have ended before anything or before arguments.
  if (!finish && (calls.length > 0 ? !isDone && !calls.at(-1)?.json : !text)) throw cutShort();
  // vLLM says `tool_calls` even when the limit cut them.
  const isFull = !!maxTokens && calls.length > 0 && (counted?.completion_tokens ?? 0) >= maxTokens;
  const stopped = isRefusal ? "refusal" : (stopOf(finish) ?? (isFull ? "length" : undefined));
  if (calls.some(({ extra }) => extra)) replay.extras = calls.map(({ extra }) => extra ?? null);
  return {
    text,
    calls: decodeCalls(calls, stopped),
    stopped,
    unmarked: !finish && !isDone,
    usage,
    replay: Object.keys(replay).length > 0 ? replay : undefined,
  };
}

function stopOf(finish: string): ModelAnswer["stopped"] {
  if (/malformed/i.test(finish)) {
    throw new ModelError("bad_call", "The tool call was not well formed.");
  }
  if (/error|abort|insufficient/i.test(finish)) {
    throw new ModelError("transient", `The model stopped with "${finish}".`);
  }
  if (/length|max_tokens/i.test(finish)) return "length";
  return /filter|safety|refusal|sensitive/i.test(finish) ? "refusal" : undefined;
}

function usageOf(usage: ChatUsage): Usage {
  const inputTokens = usage.prompt_tokens ?? 0;
  return {
    inputTokens,
    // Gemini counts thinking only in the total.
    outputTokens: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - inputTokens),
    cachedTokens: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? 0,
  };
}
