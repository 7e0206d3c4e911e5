// Asking one model: attempts, and what is done between them.
import type { Limits } from "../api/limits.ts";
import type { Failure, Usage } from "../api/types.ts";
import { backoffMs, pause } from "../util/time.ts";
import { attempt } from "./attempt.ts";
import { classify, cutShort, withoutSecrets } from "./failures.ts";
import {
  type Answered,
  type Generation,
  type ModelAnswer,
  ModelError,
  type ModelMessage,
  type Provider,
  type Question,
} from "./provider.ts";
import { type Concession, concessionTo, withoutParts } from "./refused.ts";

const ATTEMPTS = 3;
/** A model that asks for a longer pause than this is given up on. */
const LONGEST_WAIT_MS = 60_000;
/** How much longer than usual a busy server is left alone, if it does not say: 4 s by default. */
const BUSY_FACTOR = 16;

const MAYBE_CUT: Failure = {
  code: "answer_maybe_cut",
  message: "Its server did not mark the end of the answer, so part of it may be missing.",
};

type Asked = Omit<Question, "onUsage"> & Pick<Generation, "onAttempt" | "onDiscard">;

export async function ask(
  provider: Provider,
  { onAttempt, onDiscard, ...question }: Asked,
  limits: Limits,
): Promise<Answered> {
  const model = `${question.provider}/${question.model}`;
  const warnings: Failure[] = [];
  let usage: Partial<Usage> = {};
  const request: Question = { ...question, onUsage: (counted) => (usage = counted) };
  // A proxy turns a cut into a clean end, but a few servers end every stream that way.
  let wasUnmarked = false;
  let failures = 0;

  function warn({ code, message }: Failure): void {
    warnings.push({ code, message: `${model}: ${message}` });
  }

  /** Returns whether `find` had anything to change. */
  function concede(find: (messages: ModelMessage[]) => Concession | undefined): boolean {
    const concession = find(request.prompt.read());
    const { messages, settings, warning } = concession ?? {};
    // These cannot be read again, so their room is kept.
    if (messages) request.prompt = { hold: question.prompt.hold, read: () => messages };
    if (settings) request.settings = settings;
    if (warning) warn(warning);
    return concession !== undefined;
  }

  /** Throws if an answer that looks whole is better asked for again. */
  function judge({ text, calls, stopped, unmarked }: ModelAnswer): void {
    if (unmarked && (!wasUnmarked || hasMarkedAnEnd(model, request.prompt.read()))) {
      wasUnmarked = true;
      throw cutShort();
    }
    const isEmpty = !text.trim() && !calls?.length && !stopped;
    // After results a model may have nothing to add, but a person is owed an answer.
    if (isEmpty && request.prompt.read().at(-1)?.role === "user") {
      throw new ModelError("transient", "The model's answer was empty.");
    }
    if (unmarked) warn(MAYBE_CUT);
  }

  concede((messages) => withoutParts(messages, (part) => provider.reads?.(part) === false));
  while (true) {
    request.signal.throwIfAborted();
    usage = {};
    await request.prompt.hold?.();
    await onAttempt();
    request.signal.throwIfAborted();
    try {
      const answer = await attempt(provider, request, limits);
      request.signal.throwIfAborted();
      judge(answer);
      return { ...answer, model, usage, warnings };
    } catch (error) {
      const hasTokens = usage.inputTokens || usage.outputTokens;
      if (request.signal.aborted && hasTokens) onDiscard(usage, "cancelled");
      request.signal.throwIfAborted();
      const { kind, isBusy, retryAfterMs, message } = classify(error, request, provider.keyName);
      onDiscard(usage, kind);
      if (kind === "fatal") {
        await request.prompt.hold?.();
        if (concede((messages) => concessionTo(message, { ...request, messages }))) continue;
      }
      if (kind !== "transient" || ++failures >= ATTEMPTS || (retryAfterMs ?? 0) > LONGEST_WAIT_MS) {
        throw new ModelError(kind, withoutSecrets(message, request).slice(0, 2000));
      }
      const firstDelayMs = limits.retryDelayMs * (isBusy && !retryAfterMs ? BUSY_FACTOR : 1);
      await pause(Math.max(retryAfterMs ?? 0, backoffMs(firstDelayMs, failures)), request.signal);
    }
  }
}

function hasMarkedAnEnd(model: string, messages: ModelMessage[]): boolean {
  return messages.some(
    (turn) => turn.role === "assistant" && turn.model === model && !turn.unmarked,
  );
}
