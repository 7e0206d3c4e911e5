// OpenAI's Responses API, with nothing stored on OpenAI's side.

import { OpenAI } from "openai";
import type {
  Response as FinalResponse,
  ResponseCreateParamsStreaming,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import { portableSchema } from "../../schema/dialects.ts";
import { decodeCalls, type RawCall } from "../arguments.ts";
import { cutShort, reportedFailure } from "../failures.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { baseUrlOf } from "../settings.ts";
import { post, readEvents, toolEncoder } from "../wire.ts";
import { inputOf, replayOf } from "./input.ts";

const DOES_NOT_REASON = /^(ft:)?(gpt-[34]|chatgpt)|-chat/;

// Strict mode, which is tried unless declined, would make every optional field required.
const encodeTools = toolEncoder(({ name, description, parameters }) => ({
  type: "function",
  name,
  description,
  parameters: portableSchema(parameters),
  strict: false,
}));

export async function generate(request: ModelRequest): Promise<ModelAnswer> {
  const { model, settings, apiKey } = request;
  const baseURL = baseUrlOf(request, "https://api.openai.com/v1");
  const reasons = !DOES_NOT_REASON.test(model);
  const response = await post(new OpenAI({ baseURL, apiKey, maxRetries: 0 }), request, {
    path: "/responses",
    fields: {
      model,
      stream: true,
      store: false,
      instructions: request.instructions || undefined,
      include: reasons ? ["reasoning.encrypted_content"] : undefined,
      max_output_tokens: settings.maxOutputTokens && Math.max(16, settings.maxOutputTokens),
      reasoning: reasons && settings.reasoning ? { effort: settings.reasoning } : undefined,
      temperature: !reasons || settings.reasoning === "none" ? settings.temperature : undefined,
    } satisfies ResponseCreateParamsStreaming,
    encoded: { tools: encodeTools(request.tools), input: JSON.stringify(inputOf(request)) },
  });
  return readAnswer(response, request);
}

async function readAnswer(response: Response, request: ModelRequest): Promise<ModelAnswer> {
  const items: ResponseOutputItem[] = [];
  let final: FinalResponse | undefined;
  let text = "";
  let writing: number | undefined;

  await readEvents<ResponseStreamEvent>(response, request, (event) => {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta": {
        // One answer may hold several messages, such as commentary and then the final one.
        const delta = text && writing !== event.output_index ? `\n\n${event.delta}` : event.delta;
        writing = event.output_index;
        text += delta;
        request.onText(delta);
        return false;
      }
      case "response.output_item.done":
        items.push(event.item);
        return false;
      case "response.completed":
      case "response.incomplete":
        final = event.response;
        return true;
      case "response.failed":
        throw reportedFailure(event.response.error ?? "The response failed.");
      case "error":
        throw reportedFailure(event);
      default:
        return false;
    }
  });
  if (!final) throw cutShort();

  const output = items.length >= (final.output?.length ?? 0) ? items : final.output;
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const calls = output.flatMap((item): RawCall[] =>
    item.type === "function_call"
      ? [{ providerId: item.call_id, name: item.name, json: item.arguments ?? "" }]
      : [],
  );
  if (!text) {
    text = parts.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
    request.onText(text);
  }
  const { usage, status, incomplete_details } = final;
  const isRefusal =
    incomplete_details?.reason === "content_filter" || parts.some(({ type }) => type === "refusal");
  const stopped = isRefusal ? "refusal" : status === "incomplete" ? "length" : undefined;
  return {
    text,
    calls: decodeCalls(calls, stopped),
    stopped,
    replay: stopped ? undefined : replayOf(output),
    usage: {
      inputTokens: usage?.input_tokens ?? 0,
      outputTokens: usage?.output_tokens ?? 0,
      cachedTokens: usage?.input_tokens_details?.cached_tokens ?? 0,
    },
  };
}
