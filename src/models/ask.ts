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
  type ModelRequest,
  type Provider,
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

type Question = Omit<ModelRequest, "onUsage"> & Pick<Generation, "onAttempt" | "onDiscard">;

export async function ask(
  provider: Provider,
  { onAttempt, onDiscard, ...question }: Question,
  limits: Limits,
): Promise<Answered> {
  const model = `${question.provider}/${question.model}`;
  const warnings: Failure[] = [];
  let usage: Partial<Usage> = {};
  const request: ModelRequest = { ...question, onUsage: (counted) => (usage = counted) };
  // A proxy turns a cut into a clean end, but a few servers end every stream that way.
  let wasUnmarked = false;
  let failures = 0;

  function warn({ code, message }: Failure): void {
    warnings.push({ code, message: `${model}: ${message}` });
  }

  function concede({ warning, ...change }: Concession = {}): void {
    Object.assign(request, change);
    if (warning) warn(warning);
  }

  /** Throws if an answer that looks whole is better asked for again. */
  function judge({ text, calls, stopped, unmarked }: ModelAnswer): void {
    if (unmarked && (!wasUnmarked || hasMarkedAnEnd(model, request.messages))) {
      wasUnmarked = true;
      throw cutShort();
    }
    // After results a model may have nothing to add, but a person is owed an answer.
    const isOwed = request.messages.at(-1)?.role === "user";
    if (isOwed && !text.trim() && !calls?.length && !stopped) {
      throw new ModelError("transient", "The model's answer was empty.");
    }
    if (unmarked) warn(MAYBE_CUT);
  }

  concede(withoutParts(request.messages, (part) => provider.reads?.(part) === false));
  while (true) {
    request.signal.throwIfAborted();
    usage = {};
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
      const concession = kind === "fatal" && concessionTo(message, request);
      if (concession) {
        concede(concession);
        continue;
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
