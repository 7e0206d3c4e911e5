// OpenAI's Responses API, with nothing stored on OpenAI's side.

import { OpenAI } from "openai";
import type { ResponseCreateParamsStreaming } from "openai/resources/responses/responses";
import { portableSchema } from "../../schema/dialects.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { baseUrlOf } from "../settings.ts";
import { clientKeeper, post, toolEncoder } from "../wire.ts";
import { readAnswer } from "./answer.ts";
import { inputOf } from "./input.ts";

const DOES_NOT_REASON = /^(ft:)?(gpt-[34]|chatgpt)|-chat/;

const clientFor = clientKeeper((options) => new OpenAI(options));

// Strict mode, which is tried unless declined, would make every optional field required.
const encodeTools = toolEncoder(({ name, description, parameters }) => ({
  type: "function",
  name,
  description,
  parameters: portableSchema(parameters),
  strict: false,
}));

export async function generate(request: ModelRequest): Promise<ModelAnswer> {
  const { model, settings } = request;
  const baseURL = baseUrlOf(request, "https://api.openai.com/v1");
  const reasons = !DOES_NOT_REASON.test(model);
  const maxTokens = settings.maxOutputTokens && Math.max(16, settings.maxOutputTokens);
  const response = await post(clientFor(request, baseURL), request, () => ({
    path: "/responses",
    fields: {
      model,
      stream: true,
      store: false,
      instructions: request.instructions || undefined,
      include: reasons ? ["reasoning.encrypted_content"] : undefined,
      max_output_tokens: maxTokens,
      reasoning: reasons && settings.reasoning ? { effort: settings.reasoning } : undefined,
      temperature: !reasons || settings.reasoning === "none" ? settings.temperature : undefined,
    } satisfies ResponseCreateParamsStreaming,
    encoded: { tools: encodeTools(request.tools), input: JSON.stringify(inputOf(request)) },
  }));
  return readAnswer(response, request, maxTokens);
}
