// Chat Completions, as the servers that call themselves compatible speak it.
import { OpenAI } from "openai";
import { settingOf } from "../../util/env.ts";
import type { Preset } from "../presets.ts";
import type { ModelAnswer, ModelRequest } from "../provider.ts";
import { baseUrlOf } from "../settings.ts";
import { clientKeeper, type Post, post } from "../wire.ts";
import { readAnswer } from "./answer.ts";
import { chatPost } from "./request.ts";

const clientFor = clientKeeper(
  (options) => new OpenAI({ ...options, adminAPIKey: null, organization: null, project: null }),
);

export async function generate(request: ModelRequest, preset: Preset): Promise<ModelAnswer> {
  const client = clientFor(request, baseUrlOf(request, preset.baseUrl));
  // The SDK would send these to every server, and they are meant for OpenAI.
  const unwanted = settingOf(request.env, "OPENAI_CUSTOM_HEADERS")?.match(/[\w-]+(?=\s*:)/g) ?? [];
  const headers = {
    ...Object.fromEntries(unwanted.map((name) => [name, null])),
    authorization: `Bearer ${request.apiKey}`,
  };
  const describe = (): Post => ({ ...chatPost(request, preset), headers });
  return readAnswer(post(client, request, describe), request, preset);
}
