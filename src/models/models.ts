import type { Limits } from "../api/limits.ts";
import { logLine } from "../telemetry/log.ts";
import { traceIdOf } from "../telemetry/trace.ts";
import { settingOf } from "../util/env.ts";
import { backoffMs, pause } from "../util/time.ts";
import { attempt } from "./attempt.ts";
import { BUILT_IN } from "./built-in.ts";
import { classify, cutShort, withoutSecrets } from "./failures.ts";
import {
  type Generation,
  type ModelAnswer,
  ModelError,
  type ModelMessage,
  type Models,
  type Provider,
} from "./provider.ts";
import { withoutRefused } from "./refused.ts";

const ATTEMPTS = 3;
/** A model that asks for a longer pause than this is given up on. */
const LONGEST_WAIT_MS = 60_000;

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
    const model = written?.trim() ?? "";
    const slash = model.indexOf("/");
    const prefix = slash < 0 ? "openai" : model.slice(0, slash).toLowerCase();
    const id = model.slice(slash + 1);
    const provider = known.get(prefix);
    if (!provider) {
      const names = [...known.keys()].join(", ");
      throw new ModelError("fatal", `There is no provider "${prefix}". There are ${names}.`);
    }
    if (!id) throw new ModelError("fatal", "No model is named. Write it as provider/model.");
    return { provider, prefix, id };
  }

  async function ask(
    written: string,
    { models, onAttempt, ...request }: Generation,
  ): Promise<ModelAnswer & { model: string }> {
    const { provider, prefix, id } = locate(written);
    const { keyName } = provider;
    const apiKey = keyName && settingOf(request.env, keyName);
    if (keyName && !apiKey && !provider.keyOptional) {
      const how = `Add it to .dev.vars, or run: npx wrangler secret put ${keyName}`;
      throw new ModelError("fatal", `${keyName} is not set. ${how}`);
    }
    const model = `${prefix}/${id}`;
    let trustsUnmarked = false;
    for (let count = 1; ; count++) {
      request.signal.throwIfAborted();
      onAttempt(model);
      try {
        const full = { ...request, model: id, provider: prefix, apiKey };
        const answer = await attempt(provider, full, limits.modelIdleMs);
        if (!answer.unmarked || trustsUnmarked) return { ...answer, model };
        // A proxy turns a cut into a clean end, but a few servers end every stream that way.
        if (hasMarkedAnEnd(model, request.messages)) throw cutShort();
        trustsUnmarked = true;
      } catch (error) {
        request.signal.throwIfAborted();
        const {
          kind,
          message,
          retryAfterMs = 0,
        } = classify(error, { ...request, apiKey }, keyName);
        const plainer = kind === "fatal" && withoutRefused(request.messages, message);
        if (plainer) {
          request.messages = plainer;
          continue;
        }
        if (kind !== "transient" || count >= ATTEMPTS || retryAfterMs > LONGEST_WAIT_MS) {
          throw new ModelError(kind, withoutSecrets(message, apiKey).slice(0, 2000));
        }
        await pause(Math.max(retryAfterMs, backoffMs(limits.retryDelayMs, count)), request.signal);
      }
    }
  }

  return {
    limitsOf(model, env) {
      const { provider, prefix, id } = locate(model);
      const stated = provider.limits;
      return typeof stated === "function" ? stated(id, env, prefix) : stated;
    },

    async generate(generation) {
      const failures: string[] = [];
      for (const model of generation.models) {
        try {
          return await ask(model, generation);
        } catch (error) {
          if (!(error instanceof ModelError)) throw error;
          if (error.kind === "overflow" || error.kind === "bad_call") throw error;
          logLine({ event: "model_failed", model, traceId: traceIdOf(generation.traceparent) });
          failures.push(`${model}: ${error.message}`);
        }
      }
      throw new ModelError("fatal", failures.join("\n") || "The agent names no model.");
    },
  };
}

function hasMarkedAnEnd(model: string, messages: ModelMessage[]): boolean {
  return messages.some(
    (turn) => turn.role === "assistant" && turn.model === model && !turn.unmarked,
  );
}
