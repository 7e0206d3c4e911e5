// The variables that every built-in provider has, named after it: GROQ_BASE_URL, GROQ_HEADERS.
import { bindingOf, type Env, settingOf } from "../util/env.ts";
import { isObject } from "../util/json.ts";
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
  return { contextTokens, outputTokens, isGuess: written ? undefined : standard.isGuess };
}

/** `<NAME>_HEADERS`: a table in wrangler.toml, a JSON object, or a `Name: value` on each line. */
export function headersOf(env: Env, provider: string): Record<string, string> {
  const variable = variableOf(provider, "HEADERS");
  const written = settingOf(env, variable) ?? bindingOf<unknown>(env, variable);
  try {
    if (typeof written === "string") return Object.fromEntries(parseHeaders(written.trim()));
    return isObject(written) ? Object.fromEntries(new Headers(written as HeadersInit)) : {};
  } catch {
    // The cause would quote the value, which may be a secret.
    const forms = 'a JSON object, or a "Name: value" on each line';
    throw new ModelError("fatal", `${variable} must be ${forms}.`);
  }
}

function parseHeaders(text: string): Headers {
  if (text.startsWith("{")) return new Headers(JSON.parse(text));
  const lines = text.split("\n").filter((line) => line.trim());
  return new Headers(lines.map((line) => line.trim().split(/\s*:(.*)/, 2)));
}

export function variableOf(provider: string, suffix: string): string {
  return `${provider.toUpperCase().replace(/\W/g, "_")}_${suffix}`;
}
