import type { ResponseOutputItem } from "openai/resources/responses/responses";
import type { Json } from "../../api/types.ts";
import { type AssistantStep, stepsOf, withCalls } from "../history.ts";
import { type Content, filenameOf, urlOf } from "../parts.ts";
import type { ModelRequest } from "../provider.ts";

export function inputOf(request: ModelRequest): object[] {
  return stepsOf(request, /^.{1,64}$/).flatMap((step) =>
    step.role === "user" ? { role: "user", content: contentOf(step.content) } : itemsOf(step),
  );
}

/**
 * The items to send back. OpenAI stores nothing for us, so reasoning is of use only with its
 * encrypted content, and it is refused without the item that followed it.
 */
export function replayOf(output: ResponseOutputItem[]): Json | undefined {
  const isUsable = output.every(
    (item, index) => item.type !== "reasoning" || (item.encrypted_content && output[index + 1]),
  );
  const isNeeded = output.some((item) => item.type === "reasoning" || "phase" in item);
  if (!isUsable || !isNeeded) return undefined;
  const items = output.map((item) =>
    item.type === "function_call" ? { type: item.type, id: item.id } : item,
  );
  return items as Json;
}

function itemsOf({ text, calls, replay }: AssistantStep): object[] {
  const asked = calls.map(({ id, name, input }) => ({
    type: "function_call",
    call_id: id,
    name,
    arguments: JSON.stringify(input),
  }));
  const results = calls.map(({ id, result }) => ({
    type: "function_call_output",
    call_id: id,
    output: contentOf(result),
  }));
  const replayed = replay && withCalls(replay as { type: string }[], "function_call", asked);
  // OpenAI takes a message without its type, but llama.cpp does not.
  const said = text ? [{ type: "message", role: "assistant", content: text }] : [];
  return [...(replayed || [...said, ...asked]), ...results];
}

function contentOf(content: Content): string | object[] {
  if (typeof content === "string") return content;
  return content.map((part) => {
    if (part.type === "text") return { type: "input_text", text: part.text };
    if (part.type === "image")
      return { type: "input_image", image_url: urlOf(part), detail: "auto" };
    if ("url" in part) return { type: "input_file", file_url: part.url };
    return { type: "input_file", filename: filenameOf(part), file_data: urlOf(part) };
  });
}
