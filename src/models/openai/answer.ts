import type {
  Response as FinalResponse,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import { decodeCalls, type RawCall } from "../arguments.ts";
import { cutShort, reportedFailure } from "../failures.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { createMeter, readEvents } from "../wire.ts";
import { replayOf } from "./input.ts";

export async function readAnswer(
  response: Response,
  request: ModelRequest,
  maxTokens = Infinity,
): Promise<ModelAnswer> {
  const items: ResponseOutputItem[] = [];
  // An item restates its deltas, so each is held to the limit by itself.
  const [keepDelta, keepItem] = [createMeter(request), createMeter(request)];
  let answer: ModelAnswer | undefined;
  let text = "";
  let writing: number | undefined;

  function count({ usage }: FinalResponse): void {
    request.onUsage({
      inputTokens: usage?.input_tokens,
      outputTokens: usage?.output_tokens,
      cachedTokens: usage?.input_tokens_details?.cached_tokens,
    });
  }

  await readEvents<ResponseStreamEvent>(response, request, (event) => {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta": {
        // One answer may hold several messages, such as commentary and then the final one.
        const delta =
          (text && writing !== event.output_index ? "\n\n" : "") + keepDelta(event.delta);
        writing = event.output_index;
        text += delta;
        request.onText(delta);
        return false;
      }
      case "response.reasoning_text.delta":
      case "response.reasoning_summary_text.delta": {
        const delta = keepDelta(event.delta);
        request.onReasoning?.(delta);
        return false;
      }
      case "response.output_item.done":
        keepItem(event.item);
        items.push(event.item);
        return false;
      case "response.completed":
      case "response.incomplete":
        count(event.response);
        answer = answerOf(event.response, items, text, maxTokens);
        return true;
      case "response.failed":
        count(event.response);
        throw reportedFailure(event.response.error ?? "The response failed.");
      case "error":
        throw reportedFailure(event);
      default:
        // Arguments are read from their items, but must not stream for ever.
        if ("delta" in event) keepDelta(event.delta);
        return false;
    }
  });
  if (!answer) throw cutShort();
  return answer;
}

function answerOf(
  { output: restated, status, incomplete_details, usage }: FinalResponse,
  streamed: ResponseOutputItem[],
  text: string,
  maxTokens: number,
): ModelAnswer {
  const output = streamed.length >= (restated?.length ?? 0) ? streamed : restated;
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const calls = output.flatMap((item): RawCall[] =>
    item.type === "function_call"
      ? [{ providerId: item.call_id, name: item.name, json: jsonOf(item.arguments) }]
      : [],
  );
  const isRefusal =
    incomplete_details?.reason === "content_filter" || parts.some(({ type }) => type === "refusal");
  // llama.cpp says `completed` even when the limit cut the answer.
  const isCut = status === "incomplete" || (usage?.output_tokens ?? 0) >= maxTokens;
  const stopped = isRefusal ? "refusal" : isCut ? "length" : undefined;
  return {
    text:
      text || parts.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join(""),
    calls: decodeCalls(calls, stopped),
    stopped,
    replay: stopped ? undefined : replayOf(output),
  };
}

/** Some servers send arguments as an object. */
function jsonOf(sent: unknown): string {
  return typeof sent === "string" ? sent : JSON.stringify(sent ?? {});
}
