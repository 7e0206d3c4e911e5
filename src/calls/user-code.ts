import type { Failure } from "../api/types.ts";
import { type ToolContext, ToolError } from "../catalog/tool.ts";
import { logException, redact } from "../telemetry/log.ts";
import type { Awaitable } from "../util/time.ts";
import { type Invocation, timeoutOf } from "./invocation.ts";
import { CANCELLED } from "./outcome.ts";

/** What a piece of the user's code said: a value, or a `ToolError`. */
export type Answer<T = unknown> = { value: T; refusal?: undefined } | { refusal: Failure };

/** It threw something else, timed out or was cancelled. It may yet answer, through `late`. */
export interface Silence<T = unknown> {
  silence: Failure;
  late?: Promise<Answer<T> | Silence<T>>;
}

/**
 * Runs the user's code under the tool's timeout and the call's cancel signal. Never rejects. Timers
 * and signals are dear, so code that answers at once, or never looks at `ctx.signal`, gets none.
 */
export function runUserCode<T>(
  call: Invocation,
  code: (ctx: ToolContext) => Awaitable<T>,
  { attempt = 1, cancel }: { attempt?: number; cancel?: Invocation["cancel"] } = {},
): Awaitable<Answer<T> | Silence<T>> {
  const stop: Stop = { cancel };
  let result: Awaitable<T>;
  try {
    result = code(contextOf(call, attempt, stop));
  } catch (error) {
    return classify(call, error, stop);
  }
  if (!isThenable(result)) return { value: result };

  const answer = Promise.resolve(result).then(
    (value) => ({ value }),
    (error: unknown) => classify(call, error, stop),
  );
  return race(answer, timeoutOf(call), cancel?.signal).then((first) => {
    if (!("code" in first)) return first;
    interrupt(stop, first);
    return { silence: first, late: answer };
  });
}

/** What stands behind one attempt's `ctx.signal`, which is made only if the code looks at it. */
interface Stop {
  cancel: Invocation["cancel"];
  controller?: AbortController;
  cause?: Failure;
  reason?: DOMException;
}

function interrupt(stop: Stop, cause: Failure): void {
  const name = cause === CANCELLED ? "AbortError" : "TimeoutError";
  stop.cause ??= cause;
  stop.reason ??= new DOMException(cause.message, name);
  stop.controller?.abort(stop.reason);
}

function signalOf(stop: Stop): AbortSignal {
  stop.controller ??= new AbortController();
  const cause = stop.cause ?? (stop.cancel?.signal.aborted ? CANCELLED : undefined);
  if (cause) interrupt(stop, cause);
  return stop.controller.signal;
}

function contextOf({ ctx }: Invocation, attempt: number, stop: Stop): ToolContext {
  return {
    env: ctx.env,
    caller: ctx.caller,
    tool: ctx.tool,
    callId: ctx.callId,
    sessionId: ctx.sessionId,
    runId: ctx.runId,
    traceId: ctx.traceId,
    traceparent: ctx.traceparent,
    context: ctx.context,
    meta: ctx.meta,
    progress: ctx.progress,
    mcp: ctx.mcp,
    attempt,
    get signal() {
      return signalOf(stop);
    },
  };
}

/** A query builder is not a promise, but it is awaited like one. */
function isThenable<T>(value: Awaitable<T>): value is Promise<T> {
  return typeof (value as Promise<T> | undefined)?.then === "function";
}

/** The answer, or the reason why waiting for it has ended. */
function race<T>(
  answer: Promise<T>,
  timeoutMs: number,
  cancel?: AbortSignal,
): Promise<T | Failure> {
  const { promise, resolve } = Promise.withResolvers<T | Failure>();
  const timer = setTimeout(() => {
    resolve({ code: "timeout", message: `The tool gave no answer within ${timeoutMs} ms.` });
  }, timeoutMs);
  const onCancel = resolve.bind(undefined, CANCELLED);
  if (cancel?.aborted) onCancel();
  cancel?.addEventListener("abort", onCancel);
  answer.then(resolve);
  return promise.finally(() => {
    clearTimeout(timer);
    cancel?.removeEventListener("abort", onCancel);
  });
}

function classify(
  { ctx }: Invocation,
  error: unknown,
  { cause, reason }: Stop,
): Answer<never> | Silence<never> {
  if (error instanceof ToolError) {
    return { refusal: { code: error.code, message: redact(error.message, ctx.env) } };
  }
  if (cause && error === reason) return { silence: cause };
  logException(error, ctx.env, { callId: ctx.callId, tool: ctx.tool, traceId: ctx.traceId });
  const message = `The tool threw an exception; the Worker's log has it under ${ctx.callId}.`;
  return { silence: { code: "internal", message } };
}
