// What a failure means, whichever provider it came from and wherever in the exchange it came.

import { messageOf } from "../api/errors.ts";
import { logException } from "../telemetry/log.ts";
import { traceIdOf } from "../telemetry/trace.ts";
import { isObject } from "../util/json.ts";
import { ModelError, type ModelErrorKind, type ModelRequest } from "./provider.ts";

const OVERFLOW =
  /context[ _-]?(length|window|size)|(prompt|input) is too long|maximum prompt length|request_too_large|input token count.*exceeds|reduce the length of the messages|too large for model/i;
const BAD_CALL = /tool_use_failed|tool call validation failed|error parsing tool call/i;
/** Lasting causes that come with the status of a passing one. */
const HOPELESS = /insufficient_quota|billing_hard_limit|image input is not supported/;
const LASTING = /invalid|authentication|permission|not_found|billing|bad_?request|policy|filter/i;

/** Any exception as a `ModelError`. One that says nothing of HTTP is logged and stays private. */
export function classify(
  error: unknown,
  { env, traceparent, apiKey }: Pick<ModelRequest, "env" | "traceparent" | "apiKey">,
  keyName?: string,
): ModelError {
  if (error instanceof ModelError) return error;
  const { status, headers, error: body, retryable } = isObject(error) ? error : ({} as never);
  if (typeof status === "number") {
    const { kind, message } = reportedFailure(body ?? messageOf(error), status);
    const retryAfterMs = headers instanceof Headers ? retryAfterOf(headers) : undefined;
    const wait = retryAfterMs ? ` (it asks to wait ${Math.ceil(retryAfterMs / 1000)} s)` : "";
    const hint = status === 401 && keyName ? ` (check ${keyName})` : "";
    return new ModelError(kind, `HTTP ${status}: ${message}${wait}${hint}`, { retryAfterMs });
  }
  // The runtime marks its own network errors.
  if (retryable === true) return connectionFailure(error);
  const detail = (error instanceof Error && error.stack) || messageOf(error);
  logException(withoutSecrets(detail, apiKey), env, { traceId: traceIdOf(traceparent) });
  return new ModelError("fatal", "The provider threw an exception, which is in the Worker's log.");
}

/** An error that a server sent as JSON or text, with an HTTP status or inside a 200. */
export function reportedFailure(body: unknown, httpStatus?: number): ModelError {
  let error = Array.isArray(body) ? body[0] : body;
  while (isObject(error) && error.error) error = error.error;
  const fields: Record<string, unknown> = isObject(error) ? error : { message: error };
  const said = fields.message ?? fields.detail ?? fields;
  // OpenRouter keeps the real cause in its metadata.
  const raw = isObject(fields.metadata) ? fields.metadata.raw : undefined;
  const message = [said, raw]
    .filter(Boolean)
    .map((part) => (typeof part === "string" ? part : JSON.stringify(part)))
    .join(": ");
  const status =
    httpStatus ??
    [fields.status_code, fields.status, fields.code].map(Number).find((n) => n >= 400 && n < 600);
  return new ModelError(kindOf(status, `${fields.type} ${fields.code}`, message), message);
}

export function cutShort(): ModelError {
  return new ModelError("transient", "The stream ended before the answer did.");
}

export function connectionFailure(error: unknown): ModelError {
  return new ModelError("transient", `The connection failed: ${messageOf(error)}`);
}

function kindOf(status: number | undefined, label: string, message: string): ModelErrorKind {
  const text = `${label} ${message}`;
  if (HOPELESS.test(text)) return "fatal";
  if (status === 429) return "transient";
  if (BAD_CALL.test(text)) return "bad_call";
  if (status === 413 || OVERFLOW.test(text)) return "overflow";
  if (status === undefined) return LASTING.test(label) ? "fatal" : "transient";
  return status >= 500 || status === 408 || status === 409 ? "transient" : "fatal";
}

function retryAfterOf(headers: Headers): number | undefined {
  const after = headers.get("retry-after") ?? "";
  const ms =
    Number(headers.get("retry-after-ms")) || Number(after) * 1000 || Date.parse(after) - Date.now();
  return ms > 0 ? ms : undefined;
}

/** Servers quote the key that they refuse, whole or masked, and errors quote URLs. */
export function withoutSecrets(message: string, apiKey: string | undefined): string {
  // Keyless servers are given words such as "ollama", which are no secret and occur in messages.
  const text = apiKey && apiKey.length > 7 ? message.replaceAll(apiKey, "[key]") : message;
  return text.replace(/\b(sk-|gsk_)[\w*-]{8,}/g, "[key]").replace(/\/\/[^\s/@]+@/g, "//");
}
