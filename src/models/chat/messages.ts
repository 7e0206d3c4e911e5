import type { ImagePart, JsonObject } from "../../api.ts";
import { type AssistantStep, stepsOf } from "../history.ts";
import { type Content, partsOf, textOf, urlOf } from "../parts.ts";
import type { Preset } from "../presets.ts";
import type { ModelRequest } from "../provider.ts";

/** What a server sent beside the answer and wants back. */
export type ChatReplay = {
  reasoning?: string;
  details?: JsonObject[];
  /** Each call's `extra_content`, in call order. */
  extras?: (JsonObject | null)[];
};

export function messagesOf(request: ModelRequest, preset: Preset): object[] {
  const { instructions, model } = request;
  const steps = stepsOf(request, { takesImages: !preset.textOnly, callId: preset.callId });
  const latestUser = steps.findLastIndex(({ role }) => role === "user");
  // Mistral's models bring their rule to whichever server runs them.
  const strictTurns = preset.strictTurns ?? /stral/i.test(model);
  const messages: object[] = instructions ? [{ role: "system", content: instructions }] : [];

  steps.forEach((step, index) => {
    if (step.role === "user") {
      if (index === 0) messages.push(userMessage(step.content));
      return;
    }
    messages.push(assistantMessage(step, preset, index > latestUser));
    // A result can only be text, so its images follow in a user message.
    const images: ImagePart[] = [];
    for (const { id, result } of step.calls) {
      messages.push({ role: "tool", tool_call_id: id, content: textOf(result, "[Image below.]") });
      if (typeof result !== "string") images.push(...result.filter((p) => p.type === "image"));
    }
    const next = steps[index + 1];
    let said = next?.role === "user" ? next.content : undefined;
    if (images.length > 0) {
      said = [...partsOf("The images from those results:"), ...images, ...partsOf(said ?? [])];
    }
    if (!said) return;
    if (strictTurns && step.calls.length > 0)
      messages.push({ role: "assistant", content: "Noted." });
    messages.push(userMessage(said));
  });
  return messages;
}

function userMessage(content: Content): object {
  if (typeof content === "string") return { role: "user", content };
  const parts = content.map((part) =>
    part.type === "text" ? part : { type: "image_url", image_url: { url: urlOf(part) } },
  );
  return { role: "user", content: parts };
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
  // These may be signed over a prefix that has changed since, and matter only until the answer.
  if (replay?.details && isCurrent) message.reasoning_details = replay.details;
  return message;
}
