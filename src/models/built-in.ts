// Each API's code, and with it its SDK, is loaded on first use.

import { PRESETS, type Preset } from "./presets.ts";
import type { ModelLimits, Provider } from "./provider.ts";
import { limitsOf } from "./settings.ts";

const GPT: ModelLimits = { contextTokens: 272_000, outputTokens: 32_000 };
const OLDER_GPT: ModelLimits = { contextTokens: 128_000, outputTokens: 16_000 };
const CLAUDE: ModelLimits = { contextTokens: 200_000, outputTokens: 32_000 };

const anthropic = {
  keyName: "ANTHROPIC_API_KEY",
  limits: (_model, env, name) => limitsOf(env, name, CLAUDE),
  async generate(request) {
    const { outputTokens } = limitsOf(request.env, request.provider, CLAUDE);
    return (await import("./anthropic/generate.ts")).generate(request, outputTokens);
  },
} satisfies Provider;

export const BUILT_IN: Record<string, Provider> = {
  openai: {
    keyName: "OPENAI_API_KEY",
    limits: (model, env, name) =>
      limitsOf(env, name, /^gpt-[5-9](?!.*-chat)/.test(model) ? GPT : OLDER_GPT),
    generate: async (request) => (await import("./openai/generate.ts")).generate(request),
  },
  anthropic,
  ...Object.fromEntries(Object.entries(PRESETS).map(([name, row]) => [name, compatible(row)])),
  offline: {
    limits: { contextTokens: 128_000, outputTokens: 4096 },
    generate: async (request) => (await import("./offline/demo.ts")).generate(request),
  },
};

/**
 * A provider for a server that speaks Chat Completions.
 *
 * @example providers: { acme: compatible({ baseUrl: "https://llm.example/v1", keyName: "ACME_KEY" }) }
 */
export function compatible(preset: Preset): Provider {
  const { keyName, keyOptional, contextTokens = 128_000, maxTokens = 8192 } = preset;
  return {
    keyName,
    keyOptional,
    limits: (_model, env, name) => limitsOf(env, name, { contextTokens, outputTokens: maxTokens }),
    generate: async (request) => (await import("./chat/generate.ts")).generate(request, preset),
  };
}
