// Each API's code, and with it its SDK, is loaded on first use.

import { settingOf } from "../util/env.ts";
import { checkOptions } from "../util/options.ts";
import { isCommonFormat } from "./parts.ts";
import { PRESET_OPTIONS, PRESETS, type Preset, WORKERS_AI } from "./presets.ts";
import type { ModelLimits, Provider } from "./provider.ts";
import { limitsOf, variableOf } from "./settings.ts";

const GPT: ModelLimits = { contextTokens: 272_000, outputTokens: 32_000, isGuess: true };
const OLDER_GPT: ModelLimits = { contextTokens: 128_000, outputTokens: 16_000, isGuess: true };
const CLAUDE: ModelLimits = { contextTokens: 200_000, outputTokens: 32_000, isGuess: true };

const ownGenerators = new WeakSet<Provider["generate"]>();

const anthropic = {
  keyName: "ANTHROPIC_API_KEY",
  limits: (_model, env, name) => limitsOf(env, name, CLAUDE),
  reads: isCommonFormat,
  async generate(request) {
    const { outputTokens } = limitsOf(request.env, request.provider, CLAUDE);
    return (await import("./anthropic/generate.ts")).generate(request, outputTokens);
  },
} satisfies Provider;

const overRest = compatible(WORKERS_AI);

const workersAi = {
  ...overRest,
  async generate(request) {
    const isRest =
      request.apiKey || settingOf(request.env, variableOf(request.provider, "BASE_URL"));
    if (isRest) return overRest.generate(request);
    return (await import("./chat/workers-ai.ts")).generate(request, WORKERS_AI);
  },
} satisfies Provider;

export const BUILT_IN: Record<string, Provider> = {
  openai: {
    keyName: "OPENAI_API_KEY",
    limits: (model, env, name) =>
      limitsOf(env, name, /^gpt-[5-9](?!.*-chat)/.test(model) ? GPT : OLDER_GPT),
    reads: isCommonFormat,
    generate: async (request) => (await import("./openai/generate.ts")).generate(request),
  },
  anthropic,
  "workers-ai": workersAi,
  ...Object.fromEntries(Object.entries(PRESETS).map(([name, row]) => [name, compatible(row)])),
  offline: {
    limits: { contextTokens: 128_000, outputTokens: 4096, isGuess: true },
    reads: () => false,
    generate: async (request) => (await import("./offline/demo.ts")).generate(request),
  },
};
for (const { generate } of Object.values(BUILT_IN)) ownGenerators.add(generate);

/**
 * A provider for a server that speaks Chat Completions.
 *
 * @example providers: { acme: compatible({ baseUrl: "https://llm.example/v1", keyName: "ACME_KEY" }) }
 */
export function compatible(preset: Preset): Provider {
  checkOptions("compatible", preset, PRESET_OPTIONS);
  const { keyName, keyOptional, contextTokens = 128_000, maxTokens = 8192 } = preset;
  const standard = { contextTokens, outputTokens: maxTokens, isGuess: !preset.dropsOverflow };
  const provider: Provider = {
    keyName,
    keyOptional,
    limits: (_model, env, name) => limitsOf(env, name, standard),
    reads: (part) =>
      !preset.textOnly && (part.type === "file" ? preset.pdfPart !== "none" : isCommonFormat(part)),
    generate: async (request) => (await import("./chat/generate.ts")).generate(request, preset),
  };
  ownGenerators.add(provider.generate);
  return provider;
}

/** Whether only Toolpost's code sees its requests. A user can replace `generate`, so that decides. */
export function isBuiltIn(provider: Provider): boolean {
  return ownGenerators.has(provider.generate);
}
