import { resolveLimits } from "../../../src/api/limits.ts";
import { createModels } from "../../../src/models/models.ts";

export const KEY = "a-secret-of-mine";

/** Asks `mine/a` of `provider`. `seen` gets the attempts, the text and what was discarded. */
export function ask(
  provider,
  { limits, messages = [{ role: "user", content: "Hi" }], ...generation } = {},
) {
  const seen = { attempts: 0, text: "", discarded: [] };
  const mine = Object.assign(provider, {
    keyName: "MY_KEY",
    limits: { contextTokens: 9000, outputTokens: 1000 },
    ...provider,
  });
  const answer = createModels({ mine }, resolveLimits({ retryDelayMs: 1, ...limits })).generate({
    model: "Mine/a",
    instructions: "",
    prompt: { read: () => messages },
    tools: [],
    settings: {},
    purpose: "turn",
    env: { MY_KEY: KEY },
    traceparent: "",
    signal: new AbortController().signal,
    onText: (delta) => (seen.text += delta),
    onAttempt: () => Object.assign(seen, { attempts: seen.attempts + 1, text: "" }),
    onDiscard: (usage) => seen.discarded.push(usage),
    ...generation,
  });
  return { answer, seen };
}

/** A response whose body is these pieces of text or bytes. `state.pulled` counts what was read. */
export function responseOf(pieces, state = { pulled: 0 }) {
  const source = pieces[Symbol.iterator]();
  const encoder = new TextEncoder();
  const body = new ReadableStream({
    pull(controller) {
      const { done, value } = source.next();
      if (done) return controller.close();
      state.pulled += value.length;
      controller.enqueue(typeof value === "string" ? encoder.encode(value) : value);
    },
  });
  // A `Response` would join pieces that are ready together.
  return { body };
}
