// The variables that every built-in provider has, named after it: GROQ_BASE_URL, GROQ_CONTEXT_TOKENS.
import { type Env, settingOf } from "../util/env.ts";
import { ModelError, type ModelLimits, type ModelRequest } from "./provider.ts";

/** An endpoint's whole URL is often pasted where its base belongs. */
const ENDPOINT = /\/(chat\/completions|responses|v1\/messages)\/?$/;

/** `<NAME>_BASE_URL`, or else `standard`, in which `{VARIABLE}` stands for that variable. */
export function baseUrlOf({ env, provider }: ModelRequest, standard?: string): string {
  const variable = variableOf(provider, "BASE_URL");
  const required = (name: string): string => {
    const value = settingOf(env, name);
    if (value) return value;
    throw new ModelError("fatal", `${name} is not set. Add it to [vars] in wrangler.toml.`);
  };
  const url =
    settingOf(env, variable) ??
    standard?.replace(/\{(\w+)\}/g, (_, name: string) => required(name)) ??
    required(variable);
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new ModelError(
      "fatal",
      `${variable} must be a URL that starts with http:// or https://.`,
    );
  }
  return url.replace(ENDPOINT, "");
}

/** `standard`, or the size in `<NAME>_CONTEXT_TOKENS`. A quarter at most is kept for the answer. */
export function limitsOf(env: Env, provider: string, standard: ModelLimits): ModelLimits {
  const variable = variableOf(provider, "CONTEXT_TOKENS");
  // TOML gives a number, and .dev.vars a string.
  const written = `${Reflect.get(env, variable) ?? ""}`.replace(/[\s_,]/g, "");
  const contextTokens = written ? Number(written) : standard.contextTokens;
  if (!Number.isSafeInteger(contextTokens) || contextTokens < 1000) {
    throw new ModelError("fatal", `${variable} must be a whole number of 1000 or more.`);
  }
  const outputTokens = Math.min(standard.outputTokens, Math.floor(contextTokens / 4));
  return { contextTokens, outputTokens };
}

export function variableOf(provider: string, suffix: string): string {
  return `${provider.toUpperCase().replace(/\W/g, "_")}_${suffix}`;
}
