import type { Limits } from "../api/limits.ts";
import { logException } from "../telemetry/log.ts";
import { type Env, settingOf } from "../util/env.ts";
import { ask } from "./ask.ts";
import { BUILT_IN } from "./built-in.ts";
import {
  ModelError,
  type ModelLimits,
  type ModelRequest,
  type Models,
  type Provider,
} from "./provider.ts";
import { headersOf } from "./settings.ts";

/** The built-in providers and the user's own, which replace built-in ones of the same name. */
export function createModels(
  providers: Record<string, Provider> | undefined,
  limits: Limits,
): Models {
  const known = new Map(Object.entries(BUILT_IN));
  for (const [name, provider] of Object.entries(providers ?? {})) {
    if (name.includes("/")) throw new Error(`The name of provider "${name}" cannot have a slash.`);
    if (typeof provider?.generate !== "function" || !provider.limits) {
      throw new Error(`Provider "${name}" needs limits and a generate function.`);
    }
    known.set(name.toLowerCase(), provider);
  }

  function locate(written: string): { provider: Provider; prefix: string; id: string } {
    const [prefix, id] = partsOf(written ?? "");
    const provider = known.get(prefix);
    if (!provider) {
      const names = [...known.keys()].join(", ");
      throw new ModelError("fatal", `There is no provider "${prefix}". There are ${names}.`);
    }
    if (!id) throw new ModelError("fatal", "No model is named. Write it as provider/model.");
    return { provider, prefix, id };
  }

  return {
    limitsOf(model, env) {
      const { provider, prefix, id } = locate(model);
      const stated = provider.limits;
      try {
        return checkLimits(typeof stated === "function" ? stated(id, env, prefix) : stated);
      } catch (error) {
        if (error instanceof ModelError) throw error;
        logException(error, env, { model });
        throw new ModelError("fatal", "The provider's limits threw, as the Worker's log shows.");
      }
    },

    async generate(generation) {
      const { provider, prefix, id } = locate(generation.model);
      const credentials = credentialsOf(provider, prefix, generation.env);
      const where = { model: id, provider: prefix, maxChars: limits.answerChars };
      return ask(provider, { ...generation, ...where, ...credentials }, limits);
    },
  };
}

/** `provider/model`, as it is stored, however an agent writes it. */
export function fullModelName(written: string): string {
  return partsOf(written).join("/");
}

function partsOf(written: string): [prefix: string, id: string] {
  const model = written.trim();
  const slash = model.indexOf("/");
  return [slash < 0 ? "openai" : model.slice(0, slash).toLowerCase(), model.slice(slash + 1)];
}

function checkLimits(limits: ModelLimits): ModelLimits {
  if (limits?.contextTokens > 0 && limits.outputTokens > 0) return limits;
  throw new ModelError("fatal", "The provider's limits need contextTokens and outputTokens.");
}

function credentialsOf(
  { keyName, keyOptional }: Provider,
  prefix: string,
  env: Env,
): Pick<ModelRequest, "apiKey" | "headers"> {
  const apiKey = keyName && settingOf(env, keyName);
  const headers = headersOf(env, prefix);
  // A gateway may hold the provider's key, and take one of its own in a header.
  if (keyName && !apiKey && !keyOptional && Object.keys(headers).length === 0) {
    const how = `Add it to .dev.vars, or run: npx wrangler secret put ${keyName}`;
    throw new ModelError("fatal", `${keyName} is not set. ${how}`);
  }
  return { apiKey, headers };
}
