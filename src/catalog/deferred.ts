// How a tool says that its result comes later. `calls/deferred.ts` does the waiting.

import { isObject, stringifyExact } from "../util/json.ts";
import type { OptionNames } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import type { ToolContext } from "./context.ts";

/** Every poll is an alarm, which is billed. */
export const MIN_POLL_MS = 10;
export const DEFAULT_POLL_MS = 10_000;

const MAX_STATE_CHARS = 100_000;

export class Later<State = unknown> {
  readonly isLater = true;
  readonly state: State;

  constructor(state: State) {
    this.state = state;
  }
}

/**
 * "It has begun, and its result comes later." `state` is JSON, which is stored and handed to the
 * functions of `deferred`. No caller or model sees it.
 *
 * @example return later({ jobId: job.id });
 */
export function later<State = null>(state?: State): Later<State> {
  const json = stringifyExact(state ?? null);
  if (json.length > MAX_STATE_CHARS) {
    throw new Error(`The state given to later() is over ${MAX_STATE_CHARS} characters of JSON.`);
  }
  return new Later(JSON.parse(json));
}

/**
 * `onCallback` and `poll` return the output, or `later(state)` to go on waiting. They throw a
 * `ToolError` if the work definitely failed. After any other exception the call goes on waiting.
 */
export interface Deferred<State = unknown, Output = unknown> {
  /** After this long a change is `unknown`, and a read has timed out. By default `limits.approvalMs`. */
  timeoutMs?: number;
  /** Reads a request to `ctx.callbackUrl`. Without this, its JSON body is the output. */
  onCallback?(request: Request, state: State, ctx: ToolContext): Awaitable<Output | Later<State>>;
  poll?(state: State, ctx: ToolContext): Awaitable<Output | Later<State>>;
  pollMs?: number;
  /**
   * Is told of a cancel, at least once. A cancelled change is `unknown` until evidence comes, and
   * returning `{ status: "never" }` is such evidence.
   */
  cancel?(state: State, ctx: ToolContext): Awaitable<unknown>;
}

export const DEFERRED_OPTIONS: OptionNames<Deferred> = {
  timeoutMs: true,
  onCallback: true,
  poll: true,
  pollMs: true,
  cancel: true,
};

export function problemOfDeferred(deferred: Deferred): string | undefined {
  if (!isObject(deferred)) return "deferred must be an object, such as { timeoutMs: 60_000 }";
  const { timeoutMs = 1, pollMs, poll }: Deferred = deferred;
  if (!Number.isSafeInteger(timeoutMs) || timeoutMs < 1) {
    return "deferred.timeoutMs must be a positive number of milliseconds";
  }
  if (pollMs !== undefined && !(poll && Number.isSafeInteger(pollMs) && pollMs >= MIN_POLL_MS)) {
    return `deferred.pollMs needs deferred.poll, and at least ${MIN_POLL_MS} milliseconds`;
  }
  const wrong = ["onCallback", "poll", "cancel"].find(
    (name) => deferred[name] !== undefined && typeof deferred[name] !== "function",
  );
  return wrong && `deferred.${wrong} must be a function`;
}
