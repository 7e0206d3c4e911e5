// Chat Completions, as the servers that call themselves compatible speak it.
import { OpenAI } from "openai";
import type { JsonSchema } from "../../api/types.ts";
import { basicSchema, portableSchema } from "../../schema/dialects.ts";
import { settingOf } from "../../util/env.ts";
import type { Preset } from "../presets.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { baseUrlOf } from "../settings.ts";
import { post, toolEncoder } from "../wire.ts";
import { readAnswer } from "./answer.ts";
import { messagesOf } from "./messages.ts";

const portableTools = encoderFor(portableSchema);
const basicTools = encoderFor(basicSchema);

export async function generate(request: ModelRequest, preset: Preset): Promise<ModelAnswer> {
  const { model, settings, apiKey } = request;
  const maxTokens = settings.maxOutputTokens ?? preset.maxTokens;
  // OpenAI's reasoning models, behind a gateway, know the limit only by its newer name.
  const limitName = /^(gpt-[5-9]|o\d)/.test(model) ? "max_completion_tokens" : "max_tokens";
  const client = new OpenAI({
    baseURL: baseUrlOf(request, preset.baseUrl),
    apiKey: apiKey ?? "none",
    adminAPIKey: null,
    organization: null,
    project: null,
    maxRetries: 0,
  });
  // The SDK would send these to every server, and they are meant for OpenAI.
  const unwanted = settingOf(request.env, "OPENAI_CUSTOM_HEADERS")?.match(/[\w-]+(?=\s*:)/g) ?? [];
  const headers = Object.fromEntries(unwanted.map((name) => [name, null]));
  const response = await post(client, request, {
    path: "/chat/completions",
    headers: { ...headers, authorization: apiKey ? `Bearer ${apiKey}` : null },
    fields: {
      model,
      stream: true,
      stream_options: preset.noStreamOptions ? undefined : { include_usage: true },
      [limitName]: maxTokens,
      temperature: settings.temperature,
      reasoning_effort: settings.reasoning,
      cache_control: preset.cacheControl?.test(model) ? { type: "ephemeral" } : undefined,
    },
    encoded: {
      tools: (preset.basicSchemas ? basicTools : portableTools)(request.tools),
      messages: messagesOf(request, preset),
    },
  });
  return readAnswer(response, request, maxTokens);
}

function encoderFor(adapt: (schema: JsonSchema) => JsonSchema): ReturnType<typeof toolEncoder> {
  return toolEncoder(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: adapt(parameters) },
  }));
}
