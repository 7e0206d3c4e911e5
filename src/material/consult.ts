import { Buffer } from "node:buffer";
import { ApiError } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import type { DirectCall, Scope } from "../calls/request.ts";
import type { Material } from "../catalog/material.ts";
import type { ReadContext } from "../catalog/prompt.ts";
import { ToolError } from "../catalog/tool.ts";
import { logException, redact } from "../telemetry/log.ts";
import { traceparentOf } from "../telemetry/trace.ts";
import { type Awaitable, TimeoutError, within } from "../util/time.ts";

/** Who is reading, and over what. */
export type Reader = Scope & Pick<DirectCall, "meta" | "mcp"> & { signal?: AbortSignal };

/**
 * Runs the user's code for a prompt or a resource, under its timeout and the output limit.
 * Rejects only with an `ApiError`, which has an exception's text only if that is a `ToolError`.
 */
export async function consult<T>(
  { name, definition }: Material,
  { toolTimeoutMs, outputBytes }: Limits,
  { caller, env, trace, meta = {}, signal: connection, mcp }: Reader,
  code: (ctx: ReadContext) => Awaitable<T>,
): Promise<T> {
  const { traceId } = trace;
  const timeoutMs = definition.timeout ?? toolTimeoutMs;
  const controller = new AbortController();
  const signal = connection ? AbortSignal.any([controller.signal, connection]) : controller.signal;

  try {
    const ctx = { env, caller, traceId, traceparent: traceparentOf(trace), meta, signal, mcp };
    const value = await within(timeoutMs, code(ctx));
    if (Buffer.byteLength(JSON.stringify(value)) <= outputBytes) return value;
    throw new ApiError("output_too_large", `${name} is over the limit of ${outputBytes} bytes.`);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    if (error instanceof TimeoutError) {
      controller.abort();
      throw new ApiError("timeout", `${name} gave no answer within ${timeoutMs} ms.`);
    }
    if (error instanceof ToolError) throw new ApiError(error.code, redact(error.message, env));
    if (connection?.aborted) throw new ApiError("cancelled", "The request was cancelled.");
    logException(error, env, { name, traceId });
    const message = `${name} failed unexpectedly; the Worker's log has the cause under ${traceId}.`;
    throw new ApiError("internal", message);
  }
}
