import type { Limits } from "../api/limits.ts";
import { checkAnswer, checkUsage, malformed } from "./answer.ts";
import { isBuiltIn } from "./built-in.ts";
import { tooLarge } from "./failures.ts";
import {
  type ModelAnswer,
  ModelError,
  type Provider,
  type Question,
  type WireRequest,
} from "./provider.ts";

/**
 * One call of a provider. It ends when the run is cancelled, or the model has been silent too long,
 * taken too long or said too much, whether or not the provider heeds its signal. What is reported
 * after that is dropped. Tokens go to `onUsage`, even those of an answer that is refused.
 */
export async function attempt(
  provider: Provider,
  { prompt, ...request }: Question,
  limits: Limits,
): Promise<ModelAnswer> {
  const { modelIdleMs, modelTimeoutMs, answerChars } = limits;
  const controller = new AbortController();
  const stopped = Promise.withResolvers<never>();
  const deadline = Date.now() + modelTimeoutMs;
  let isOver = false;
  let chars = 0;
  let reasoningChars = 0;
  let heardAt = Date.now();
  let timer = setTimeout(checkTime, Math.min(modelIdleMs, modelTimeoutMs));

  function stop(reason: unknown): void {
    isOver = true;
    stopped.reject(reason);
    controller.abort(reason);
  }

  // One timer that looks back costs less than a new timer for each delta.
  function checkTime(): void {
    const silentAt = heardAt + modelIdleMs;
    const left = Math.min(silentAt, deadline) - Date.now();
    if (left > 0) timer = setTimeout(checkTime, left);
    else if (silentAt <= deadline) {
      stop(new ModelError("transient", `The model sent nothing for ${modelIdleMs / 1000} s.`));
    } else {
      const limit = `limits.modelTimeoutMs (${modelTimeoutMs / 1000} s)`;
      stop(new ModelError("fatal", `The answer was not finished within ${limit}.`));
    }
  }

  function onText(delta: unknown): void {
    heardAt = Date.now();
    if (!delta || isOver) return;
    if (typeof delta !== "string") stop(malformed("onText was given something other than text."));
    else {
      chars += delta.length;
      if (chars > answerChars) stop(tooLarge(answerChars));
      else request.onText(delta);
    }
  }

  function onReasoning(delta: unknown): void {
    heardAt = Date.now();
    if (typeof delta !== "string" || isOver) return;
    reasoningChars += delta.length;
    if (reasoningChars <= answerChars) request.onReasoning?.(delta);
  }

  function onUsage(usage: unknown): void {
    if (usage && !isOver) request.onUsage(checkUsage(usage));
  }

  // Not `async`, since a function that waits keeps all that it has touched.
  function generate(): Promise<ModelAnswer> {
    const sent: WireRequest = {
      ...request,
      messages: prompt.read(),
      signal: controller.signal,
      onText,
      onReasoning: request.onReasoning && onReasoning,
      onUsage,
    };
    // Another provider may keep the messages, so they stay counted.
    if (isBuiltIn(provider)) {
      sent.letGo = () => {
        sent.messages = [];
        if (!isOver) prompt.letGo?.();
      };
    }
    return provider.generate(sent);
  }

  async function answer(): Promise<ModelAnswer> {
    const given = await generate();
    onUsage(given?.usage);
    return checkAnswer(given, limits);
  }

  const cancel = (): void => stop(request.signal.reason);
  request.signal.addEventListener("abort", cancel);
  try {
    return await Promise.race([stopped.promise, answer()]);
  } finally {
    isOver = true;
    clearTimeout(timer);
    request.signal.removeEventListener("abort", cancel);
  }
}
