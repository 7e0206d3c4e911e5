// Workers AI through the Worker's `AI` binding, which needs no key. It takes a Chat Completions
// request, and answers in that form or in an older one that the same reader knows.
import { messageOf } from "../../api/errors.ts";
import { bindingOf } from "../../util/env.ts";
import { isObject, parseOr } from "../../util/json.ts";
import { connectionFailure } from "../failures.ts";
import type { Preset } from "../presets.ts";
import { type ModelAnswer, ModelError, type ModelRequest } from "../provider.ts";
import { bodyOf, startOf } from "../wire.ts";
import { readAnswer } from "./answer.ts";
import { chatPost } from "./request.ts";

export async function generate(request: ModelRequest, preset: Preset): Promise<ModelAnswer> {
  const { model, headers, traceparent, signal } = request;
  const ai = bindingOf<Ai>(request.env, "AI");
  if (!ai) {
    const how = `Add [ai] with binding = "AI" to wrangler.toml, or set ${preset.keyName}.`;
    throw new ModelError("fatal", `The Worker has no AI binding. ${how}`);
  }
  const { model: _, ...inputs } = JSON.parse(bodyOf(request, chatPost(request, preset)));
  const extraHeaders = { ...headers, traceparent };
  const response = await ai
    .run(model as keyof AiModels, inputs, { returnRawResponse: true, extraHeaders, signal })
    .catch((error: unknown) => Promise.reject(failureToReach(error)));
  if (response.ok) return readAnswer(response, request, preset);
  const text = await startOf(response);
  const body = parseOr(text, text);
  const error = (isObject(body) && body.errors) || body;
  throw Object.assign(new Error(text), {
    status: response.status,
    headers: response.headers,
    error,
  });
}

function failureToReach(error: unknown): ModelError {
  if (!messageOf(error).includes("needs to be run remotely")) return connectionFailure(error);
  const how =
    "Put MODEL=offline/demo in .dev.vars, or give [ai] remote = true to use your account.";
  return new ModelError("fatal", `Workers AI does not run locally. ${how}`);
}
