// The one way to run code that is given a `ctx`: tools, hooks, prompts, resources and instructions.

import { ownFailure } from "../api/errors.ts";
import type { Failure, InputRequest, Json, JsonObject } from "../api/types.ts";
import type { BaseContext, Scope } from "../catalog/context.ts";
import { InputNeeded, LibraryError, NoToken, ToolError } from "../catalog/tool.ts";
import { hideSecrets, logException, redact, stackOf } from "../telemetry/log.ts";
import { traceparentOf } from "../telemetry/trace.ts";
import { type Awaitable, TimeoutError, within } from "../util/time.ts";

/** What the code said: a value, or a `ToolError`. */
export type Answer<T = unknown> = { value: T; refusal?: undefined } | Refusal;

export interface Refusal {
  refusal: Failure;
  /** What it needs from its owner, if it threw `InputNeeded`. */
  request?: InputRequest;
  /** It threw `NoToken`, so it could not ask the service behind it. */
  hadNoToken?: boolean;
}

/** The code threw something else, timed out or was cancelled. It may still answer, through `late`. */
export interface NoAnswer<T = unknown> {
  noAnswer: Failure;
  late?: Promise<Answer<T> | NoAnswer<T>>;
}

/** Such as a `Request`. Reading its `signal` costs CPU, so that is put off until it is needed. */
export interface Cancellable {
  readonly signal: AbortSignal;
}

export interface CodeOptions {
  /** How messages name the code: "The tool". */
  subject: string;
  timeoutMs: number;
  cancel?: Cancellable;
  /** The JSON that the code works on, beside its `ctx`. No word of either reaches the log. */
  given?: unknown;
  secrets?: readonly string[];
}

/** A `ctx` before `runUserCode` gives it its signal. */
type PlainContext = Omit<BaseContext, "signal"> & {
  callId?: string;
  tool?: string;
  context?: Json;
};

export const CANCELLED: Failure = { code: "cancelled", message: "The call was cancelled." };

export function baseContext({ env, caller, trace }: Scope, meta: JsonObject = {}): PlainContext {
  return { env, caller, traceId: trace.traceId, traceparent: traceparentOf(trace), meta };
}

/** Never rejects. `ctx` must be new, since the code is given it. Answering at once costs no timer. */
export function runUserCode<Context extends PlainContext, T>(
  ctx: Context,
  code: (ctx: Context & BaseContext) => Awaitable<T>,
  { subject, timeoutMs, cancel, given, secrets }: CodeOptions,
): Awaitable<Answer<T> | NoAnswer<T>> {
  // Read before the code can change them.
  const { env, callId, tool, traceId, context, meta } = ctx;
  const stopper = new Stopper(cancel);

  function failed(error: unknown): Answer<never> | NoAnswer<never> {
    if (error instanceof ToolError) {
      const message = hideSecrets(redact(error.message, env), secrets);
      const failure = { code: String(error.code), message };
      if (error instanceof InputNeeded) return { refusal: failure, request: error.request };
      if (error instanceof NoToken) return { refusal: failure, hadNoToken: true };
      return { refusal: error instanceof LibraryError ? failure : ownFailure(failure) };
    }
    const cause = stopper.causeOf(error);
    if (cause) return { noAnswer: cause };
    const fields = { callId, tool: tool ?? subject, traceId };
    logException(hideSecrets(stackOf(error), secrets), env, fields, [given, context, meta]);
    const message = `${subject} failed unexpectedly; the Worker's log has the cause under ${callId ?? traceId}.`;
    return { noAnswer: { code: "internal", message } };
  }

  let result: Awaitable<T>;
  try {
    result = code(withSignal(ctx, stopper));
  } catch (error) {
    return failed(error);
  }
  if (!isThenable(result)) return { value: result };

  const answer = Promise.resolve(result).then((value) => ({ value }), failed);
  return Promise.resolve(within(timeoutMs, answer, cancel?.signal)).catch((error: unknown) => {
    const timeout = {
      code: "timeout",
      message: `${subject} gave no answer within ${timeoutMs} ms.`,
    };
    const cause = error instanceof TimeoutError ? timeout : CANCELLED;
    stopper.stop(cause);
    return { noAnswer: cause, late: answer };
  });
}

const STOPPER = Symbol("stopper");

type Stoppable = { [STOPPER]: Stopper };

/**
 * Every `ctx` shares this getter. V8 keeps each new one among its long-lived objects, and with it
 * all that it can reach, so a getter for each call would make every request dear to collect.
 */
const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: Stoppable) {
    return this[STOPPER].signal;
  },
};

function withSignal<Context extends PlainContext>(
  ctx: Context,
  stopper: Stopper,
): Context & BaseContext {
  (ctx as Context & Stoppable)[STOPPER] = stopper;
  return Object.defineProperty(ctx, "signal", SIGNAL) as Context & BaseContext;
}

/** What stands behind `ctx.signal`. An `AbortController` costs CPU, so it is made on first use. */
class Stopper {
  readonly #cancel: Cancellable | undefined;
  #controller: AbortController | undefined;
  #stopped: { cause: Failure; reason: DOMException } | undefined;

  constructor(cancel: Cancellable | undefined) {
    this.#cancel = cancel;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#stopped || this.#cancel?.signal.aborted) this.stop(CANCELLED);
    return this.#controller.signal;
  }

  /** The first cause stands. */
  stop(cause: Failure): void {
    const name = cause === CANCELLED ? "AbortError" : "TimeoutError";
    this.#stopped ??= { cause, reason: new DOMException(cause.message, name) };
    this.#controller?.abort(this.#stopped.reason);
  }

  /** Why the code was stopped, if `error` is only the signal's reason thrown back. */
  causeOf(error: unknown): Failure | undefined {
    return error === this.#stopped?.reason ? this.#stopped?.cause : undefined;
  }
}

/** A query builder is not a promise, but it is awaited like one. */
function isThenable<T>(value: Awaitable<T>): value is Promise<T> {
  return typeof (value as Promise<T> | undefined)?.then === "function";
}
