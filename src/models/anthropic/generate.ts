// Anthropic's Messages API.
import { BaseAnthropic } from "@anthropic-ai/sdk";
import type { MessageCreateParamsStreaming } from "@anthropic-ai/sdk/resources/messages";
import { plainKeyedSchema } from "../../schema/dialects.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { baseUrlOf } from "../settings.ts";
import { clientKeeper, post, toolEncoder } from "../wire.ts";
import { readAnswer } from "./answer.ts";
import { replayOf, transcriptOf } from "./messages.ts";

type Fields = Omit<MessageCreateParamsStreaming, "messages">;

/** Models from before adaptive thinking, which take a budget of tokens instead. */
const THINKS_ON_BUDGET = /^claude-(3|\w+-4(-[015])?(-\d{8})?$)/;
const BUDGETS = { low: 1024, medium: 4096, high: 16_384 };

// The full client would bring every resource into the bundle, about 400 KB.
const clientFor = clientKeeper((options) => new BaseAnthropic(options));

const encodeTools = toolEncoder(({ name, description, parameters }) => ({
  name,
  description,
  input_schema: plainKeyedSchema(parameters),
}));

export async function generate(request: ModelRequest, outputTokens: number): Promise<ModelAnswer> {
  const { model, instructions } = request;
  const baseURL = baseUrlOf(request, "https://api.anthropic.com").replace(/\/v1\/?$/, "");
  const maxTokens = request.settings.maxOutputTokens ?? outputTokens;
  const tools = encodeTools(request.tools);
  // Writing to the cache costs extra, and a summary's prompt is never sent twice.
  const cache_control = request.purpose === "turn" ? ({ type: "ephemeral" } as const) : undefined;
  const fields: Fields = {
    model,
    stream: true,
    max_tokens: maxTokens,
    // One marker ends what all of an agent's sessions share; the other follows the last message.
    system: instructions.trim() ? [{ type: "text", text: instructions, cache_control }] : undefined,
    cache_control,
    ...thinkingOf(request, maxTokens),
  };
  let prefix = "";
  const response = await post(clientFor(request, baseURL), request, () => {
    const transcript = transcriptOf(request, tools);
    prefix = transcript.prefix;
    return { path: "/v1/messages", fields, encoded: { tools, messages: transcript.messages } };
  });
  const { blocks, ...answer } = await readAnswer(response, request);
  return { ...answer, replay: replayOf(blocks, prefix) };
}

function thinkingOf({ model, settings }: ModelRequest, maxTokens: number): Partial<Fields> {
  const { reasoning } = settings;
  if (!reasoning) return {};
  if (THINKS_ON_BUDGET.test(model)) {
    const budget = reasoning === "none" ? 0 : Math.min(BUDGETS[reasoning], maxTokens >> 1);
    return budget < BUDGETS.low ? {} : { thinking: { type: "enabled", budget_tokens: budget } };
  }
  // Not every model lets thinking be switched off.
  if (reasoning === "none") return { output_config: { effort: "low" } };
  return { thinking: { type: "adaptive" }, output_config: { effort: reasoning } };
}
