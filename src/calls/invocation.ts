import type { Failure } from "../api.ts";
import type { CatalogTool } from "../catalog/catalog-tool.ts";
import type { Hooks } from "../catalog/hooks.ts";
import { type Awaitable, type ToolContext, ToolError } from "../catalog/tool.ts";
import type { Limits } from "../limits.ts";
import { logException, redact } from "../telemetry.ts";
import type { Trace } from "../trace.ts";
import { CANCELLED } from "./outcome.ts";

/** One call to one tool, with all that its steps need. */
export interface Invocation {
  tool: CatalogTool;
  /** Outermost first. */
  hooks: Hooks[];
  limits: Limits;
  trace: Trace;
  ctx: Omit<ToolContext, "signal" | "attempt">;
  cancel?: AbortSignal;
}

/** What a piece of the user's code said: a value, or a `ToolError`. */
export type Answer<T = unknown> = { value: T; refusal?: undefined } | { refusal: Failure };

/** It threw something else, timed out or was cancelled. It may yet answer, through `late`. */
export interface Silence<T = unknown> {
  silence: Failure;
  late?: Promise<Answer<T> | Silence<T>>;
}

export function hooksFor(tool: CatalogTool, ...outer: (Hooks | undefined)[]): Hooks[] {
  return [...outer, tool.definition.service.hooks].filter((hooks) => hooks !== undefined);
}

export function timeoutOf({ tool, limits }: Invocation): number {
  return tool.definition.timeout ?? limits.toolTimeoutMs;
}

/** Runs the user's code under the tool's timeout and the call's cancel signal. Never rejects. */
export function runUserCode<T>(
  call: Invocation,
  code: (ctx: ToolContext) => Awaitable<T>,
  { attempt = 1, cancel }: { attempt?: number; cancel?: AbortSignal } = {},
): Promise<Answer<T> | Silence<T>> {
  const { promise, resolve } = Promise.withResolvers<Answer<T> | Silence<T>>();
  const controller = new AbortController();
  const timeoutMs = timeoutOf(call);

  const end = (result: Answer<T> | Silence<T>): void => {
    clearTimeout(timer);
    cancel?.removeEventListener("abort", onCancel);
    resolve(result);
  };
  const interrupt = (silence: Failure): void => {
    end({ silence, late: answer });
    controller.abort(
      new DOMException(silence.message, silence === CANCELLED ? "AbortError" : "TimeoutError"),
    );
  };
  const onCancel = (): void => interrupt(CANCELLED);
  const timer = setTimeout(
    () =>
      interrupt({ code: "timeout", message: `The tool gave no answer within ${timeoutMs} ms.` }),
    timeoutMs,
  );
  cancel?.addEventListener("abort", onCancel);

  const answer = Promise.try(code, { ...call.ctx, signal: controller.signal, attempt }).then(
    (value) => ({ value }),
    (error: unknown) => classify(call, error, controller.signal),
  );
  answer.then(end);
  return promise;
}

function classify(
  { ctx }: Invocation,
  error: unknown,
  signal: AbortSignal,
): Answer<never> | Silence<never> {
  if (error instanceof ToolError) {
    return { refusal: { code: error.code, message: redact(error.message, ctx.env) } };
  }
  if (!signal.aborted || error !== signal.reason) {
    logException(error, ctx.env, { callId: ctx.callId, tool: ctx.tool, traceId: ctx.traceId });
  }
  const message = `The tool failed unexpectedly; the Worker's log has the cause under ${ctx.callId}.`;
  return { silence: { code: "internal", message } };
}
