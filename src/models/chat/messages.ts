import type { ImagePart, JsonObject, Part } from "../../api/types.ts";
import { type AssistantStep, stepsOf } from "../history.ts";
import { type Content, filenameOf, partsOf, textOf, urlOf } from "../parts.ts";
import type { Preset } from "../presets.ts";
import type { ModelRequest, ModelTurn } from "../provider.ts";

/** What a server sent beside the answer and wants back. */
export type ChatReplay = {
  reasoning?: string;
  details?: JsonObject[];
  /** Each call's `extra_content`, in call order. */
  extras?: (JsonObject | null)[];
  /** The text began with thoughts that no tag opened, as this model's next is then likely to. */
  unopenedThoughts?: boolean;
};

const BRIDGE = JSON.stringify({ role: "assistant", content: "Noted." });

/** The turns of earlier runs are sent with every request, and are encoded once. */
const encoded = new WeakMap<ModelTurn, { step: AssistantStep; preset: Preset; json: string }>();

/** The items of the `messages` field, as JSON. */
export function messagesOf(request: ModelRequest, preset: Preset): string[] {
  const { instructions, model } = request;
  const steps = stepsOf(request, preset.callId);
  const runStart = steps.findLastIndex((step) => step.role === "user" && !step.midRun);
  // Mistral's models bring their rule to whichever server runs them.
  const strictTurns = preset.strictTurns ?? /stral/i.test(model);
  const messages = instructions ? [JSON.stringify({ role: "system", content: instructions })] : [];

  steps.forEach((step, index) => {
    if (step.role === "user") {
      if (index === 0) messages.push(userMessage(step.content, preset));
      return;
    }
    messages.push(index > runStart ? turnOf(step, preset, true) : earlierTurnOf(step, preset));
    // A result can only be text, so its images follow in a user message.
    const images: ImagePart[] = [];
    for (const { result } of step.calls) {
      if (typeof result !== "string") images.push(...result.filter((p) => p.type === "image"));
    }
    const next = steps[index + 1];
    let said = next?.role === "user" ? next.content : undefined;
    if (images.length > 0) {
      said = [...partsOf("The images from those results:"), ...images, ...partsOf(said ?? [])];
    }
    if (!said) return;
    if (strictTurns && step.calls.length > 0) messages.push(BRIDGE);
    messages.push(userMessage(said, preset));
  });
  return messages;
}

function earlierTurnOf(step: AssistantStep, preset: Preset): string {
  const known = encoded.get(step.source);
  if (known?.preset === preset && isSame(known.step, step)) return known.json;
  const json = turnOf(step, preset, false);
  encoded.set(step.source, { step, preset, json });
  return json;
}

/** What a step has from its surroundings, which a summary or another model can change. */
function isSame(old: AssistantStep, { text, replay, calls }: AssistantStep): boolean {
  if (old.text !== text || old.replay !== replay || old.calls.length !== calls.length) return false;
  return old.calls.every(({ id, result }, i) => id === calls[i]?.id && result === calls[i].result);
}

/** An assistant message and its results, without the list's brackets. */
function turnOf(step: AssistantStep, preset: Preset, isCurrent: boolean): string {
  const results = step.calls.map(({ id, result }) => ({
    role: "tool",
    tool_call_id: id,
    content: textOf(result, "[Image below.]"),
  }));
  return JSON.stringify([assistantMessage(step, preset, isCurrent), ...results]).slice(1, -1);
}

function userMessage(said: Content, preset: Preset): string {
  const content = typeof said === "string" ? said : said.map((part) => partOf(part, preset));
  return JSON.stringify({ role: "user", content });
}

function partOf(part: Part, { pdfPart = "file" }: Preset): object {
  if (part.type === "text") return part;
  const url = urlOf(part);
  const type = part.type === "image" ? "image_url" : pdfPart;
  if (part.type === "image" || type === "image_url") return { type, image_url: { url } };
  if (type === "document_url") return { type, document_url: url };
  return { type, file: { filename: filenameOf(part), file_data: url } };
}

function assistantMessage(step: AssistantStep, preset: Preset, isCurrent: boolean): object {
  const replay = step.replay as ChatReplay | undefined;
  const message: Record<string, unknown> = { role: "assistant", content: step.text };
  if (step.calls.length > 0) {
    message.tool_calls = step.calls.map(({ id, name, input }, index) => {
      const call = { id, type: "function", function: { name, arguments: JSON.stringify(input) } };
      // Only the first call of a turn is signed.
      const extra = replay?.extras?.[index] ?? (index === 0 && preset.unsignedCall);
      return extra ? { ...call, extra_content: extra } : call;
    });
  }
  const reasoning = replay?.reasoning ?? (preset.reasoningContent === "required" ? "" : undefined);
  if (reasoning !== undefined && preset.reasoningContent !== "refused") {
    message.reasoning_content = reasoning;
  }
  // These may be signed over a prefix that has changed since, and matter only within their run.
  if (replay?.details && isCurrent) message.reasoning_details = replay.details;
  return message;
}
