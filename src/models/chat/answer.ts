import type { JsonObject, Usage } from "../../api/types.ts";
import type { Awaitable } from "../../util/time.ts";
import { decodeCalls } from "../arguments.ts";
import { cutShort, reportedFailure } from "../failures.ts";
import type { Preset } from "../presets.ts";
import { type ModelAnswer, ModelError, type ModelRequest, type ModelTurn } from "../provider.ts";
import { createMeter, readEvents } from "../wire.ts";
import { addDelta, type CallDelta, type Draft, finishCalls } from "./calls.ts";
import type { ChatReplay } from "./messages.ts";
import { addDetail } from "./reasoning.ts";
import { ThoughtFilter } from "./thoughts.ts";

/** Models whose templates open their thoughts for them. */
const THINKS_UNOPENED = /deepseek-r1|qwq|qwen3.*thinking/i;

interface Delta {
  /** Mistral may send parts, and Workers AI sends digits as numbers. */
  content?: string | number | { type: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: CallDelta[] | null;
  reasoning?: string | null;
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
  /** The older models of Workers AI send these in place of choices. */
  response?: Delta["content"];
  tool_calls?: Delta["tool_calls"];
}

/** Call it as the request is sent, while its messages are still in memory. */
export async function readAnswer(
  response: Awaitable<Response>,
  request: ModelRequest,
  preset: Preset,
): Promise<ModelAnswer> {
  const drafts: Draft[] = [];
  const replay: ChatReplay = {};
  const keep = createMeter(request);
  const visible = new ThoughtFilter(request.onText, leavesOutTag(request));
  let hasBegun = false;
  let finish = "";
  let isRefusal = false;
  let counted: ChatUsage | undefined;

  function add(delta: Delta): void {
    const { content, refusal, tool_calls } = delta;
    addThoughts(delta);
    const said = Array.isArray(content)
      ? content.map((part) => keep(part.type === "text" ? part.text : "")).join("")
      : keep(content);
    const text = said + keep(refusal);
    if (text) visible.write(text);
    for (const call of tool_calls ?? []) addDelta(drafts, call, request.tools, keep);
    isRefusal ||= Boolean(refusal);
    hasBegun ||= text !== "" || drafts.length > 0;
  }

  function addThoughts({ reasoning, reasoning_content, reasoning_details }: Delta): void {
    if (reasoning || reasoning_content) visible.release();
    request.onReasoning?.(
      reasoning_content ||
        reasoning ||
        (reasoning_details ?? []).map((one) => one.text ?? one.summary).join(""),
    );
    if (typeof reasoning_content === "string") {
      replay.reasoning = (replay.reasoning ?? "") + keep(reasoning_content);
    } else if (!reasoning_details?.length) keep(reasoning);
    for (const fragment of reasoning_details ?? []) {
      replay.details ??= [];
      addDetail(replay.details, fragment, keep);
    }
  }

  const isDone = await readEvents<Chunk>(await response, request, (chunk) => {
    const choice = chunk.choices?.[0];
    const usage = chunk.usage ?? chunk.x_groq?.usage;
    if (usage) request.onUsage(usageOf(usage));
    counted = usage ?? counted;
    const error = choice?.error ?? chunk.x_groq?.error;
    if (error) throw reportedFailure(error);
    finish = `${choice?.finish_reason || finish}`;
    if (choice?.delta) add(choice.delta);
    // From a server that does not stream. After deltas it only repeats them.
    else if (choice?.message && !hasBegun) add(choice.message);
    else if (!choice) add({ content: chunk.response, tool_calls: chunk.tool_calls });
    return false;
  });

  const text = visible.end();
  const calls = finishCalls(drafts);
  // Without a finish reason, the stream may have ended before anything or before arguments.
  if (!finish && (calls.length > 0 ? !isDone && !calls.at(-1)?.json : !text)) throw cutShort();
  // vLLM says `tool_calls` even when the limit cut them, and Workers AI may give no reason.
  const maxTokens = request.settings.maxOutputTokens ?? preset.maxTokens ?? Infinity;
  const isFull = (calls.length > 0 || !finish) && (counted?.completion_tokens ?? 0) >= maxTokens;
  const stopped = isRefusal ? "refusal" : (stopOf(finish) ?? (isFull ? "length" : undefined));
  if (calls.some(({ extra }) => extra)) replay.extras = calls.map(({ extra }) => extra ?? null);
  if (visible.wasUnopened) replay.unopenedThoughts = true;
  return {
    text,
    calls: decodeCalls(calls, stopped),
    stopped,
    unmarked: !finish && !isDone,
    replay: Object.keys(replay).length > 0 ? replay : undefined,
  };
}

/** Judged by the model's last turn in this conversation, or else by its name. */
function leavesOutTag({ messages, provider, model }: ModelRequest): boolean {
  const last = messages.findLast(
    (turn): turn is ModelTurn => turn.role === "assistant" && turn.model === `${provider}/${model}`,
  );
  if (!last) return THINKS_UNOPENED.test(model);
  return (last.replay as ChatReplay | undefined)?.unopenedThoughts ?? false;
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
