import type { JsonSchema } from "../../api/types.ts";
import { basicSchema, portableSchema } from "../../schema/dialects.ts";
import type { Preset } from "../presets.ts";
import type { ModelRequest } from "../provider.ts";
import { type Post, toolEncoder } from "../wire.ts";
import { messagesOf } from "./messages.ts";

/** OpenAI's reasoning models, under whatever prefix a gateway gives them. */
const OPENAI_REASONER = /(^|[/.:])(gpt-[5-9]|o\d)/i;

const portableTools = encoderFor(portableSchema);
const basicTools = encoderFor(basicSchema);

export function chatPost(request: ModelRequest, preset: Preset): Post {
  const { model, settings } = request;
  const { reasoning, temperature, maxOutputTokens = preset.maxTokens } = settings;
  const isReasoner = OPENAI_REASONER.test(model);
  return {
    path: "/chat/completions",
    fields: {
      model,
      stream: true,
      stream_options: preset.noStreamOptions ? undefined : { include_usage: true },
      [isReasoner ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
      temperature: !isReasoner || reasoning === "none" ? temperature : undefined,
      reasoning_effort: reasoning && (preset.efforts?.[reasoning] ?? reasoning),
      cache_control: preset.cacheControl?.test(model) ? { type: "ephemeral" } : undefined,
    },
    encoded: {
      tools: (preset.basicSchemas ? basicTools : portableTools)(request.tools),
      messages: messagesOf(request, preset),
    },
  };
}

function encoderFor(adapt: (schema: JsonSchema) => JsonSchema): ReturnType<typeof toolEncoder> {
  return toolEncoder(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: adapt(parameters) },
  }));
}
