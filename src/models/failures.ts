// What a failure means, whichever provider it came from and wherever in the exchange it came.

import { messageOf } from "../api/errors.ts";
import { logException } from "../telemetry/log.ts";
import { traceIdOf } from "../telemetry/trace.ts";
import { isObject } from "../util/json.ts";
import { ModelError, type ModelErrorKind, type ModelRequest, type Question } from "./provider.ts";

const OVERFLOW =
  /context[ _-]?(length|window|size|limit)|(prompt|input) (is )?too long|maximum (allowed )?(prompt|input) length|request_too_large|input token count.{0,40}exceeds|reduce the length of the messages|too large for model|model token limit|more than max tokens allowed/i;
const BAD_CALL = /tool_use_failed|tool call validation failed|error parsing tool call/i;
const BUSY = /rate.?limit|overloaded|tokens per min|too many requests|resource.exhausted/i;
/** Lasting causes that come with the status of a passing one. The last is a request larger than a minute's allowance. */
const HOPELESS =
  /insufficient_quota|billing_hard_limit|daily free allocation|PerDayPer|image input is not supported|request too large.{0,200}tokens per/i;
const LASTING = /invalid|authentication|permission|not_found|billing|bad_?request|policy|filter/i;

/** As in `"retryDelay":"12s"`, "try again in 1m2.5s" and "retry after 45 seconds". */
const STATED_WAIT =
  /(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?[hms][a-z]* ?)+)/i;
const UNIT_MS = { ms: 1, mil: 1, h: 3_600_000, m: 60_000, s: 1000 };

/** How much of an error is searched for its meaning. */
const READ_CHARS = 8000;

type Sender = Pick<ModelRequest, "env" | "traceparent" | "apiKey" | "headers">;

/** Any exception as a `ModelError`. One that says nothing of HTTP is logged and stays private. */
export function classify(error: unknown, request: Question, keyName?: string): ModelError {
  if (error instanceof ModelError) return error;
  const { status, headers, error: body, retryable } = isObject(error) ? error : ({} as never);
  if (typeof status === "number") {
    const { kind, message, isBusy, ...reported } = reportedFailure(
      body ?? messageOf(error),
      status,
    );
    const retryAfterMs =
      (headers instanceof Headers ? retryAfterOf(headers) : undefined) ?? reported.retryAfterMs;
    const wait = retryAfterMs ? ` (it asks to wait ${Math.ceil(retryAfterMs / 1000)} s)` : "";
    const hint = status === 401 && keyName ? ` (check ${keyName})` : "";
    const options = { retryAfterMs, isBusy };
    return new ModelError(kind, `HTTP ${status}: ${message}${wait}${hint}`, options);
  }
  // The runtime marks its own network errors.
  if (retryable === true) return connectionFailure(error);
  const detail = (error instanceof Error && error.stack) || messageOf(error);
  const traceId = traceIdOf(request.traceparent);
  logException(withoutSecrets(detail, request), request.env, { traceId }, [
    request.instructions,
    request.prompt.read(),
  ]);
  return new ModelError("fatal", "The provider threw an exception, which is in the Worker's log.");
}

/** An error that a server sent as JSON or text, with an HTTP status or inside a 200. */
export function reportedFailure(body: unknown, httpStatus?: number): ModelError {
  let error = Array.isArray(body) ? body[0] : body;
  while (isObject(error) && error.error) error = error.error;
  const fields: Record<string, unknown> = isObject(error) ? error : { message: error };
  const said = fields.message ?? fields.detail ?? fields.description ?? fields;
  // OpenRouter keeps the real cause in its metadata.
  const raw = isObject(fields.metadata) ? fields.metadata.raw : undefined;
  const message = [said, raw]
    .filter(Boolean)
    .map((part) => (typeof part === "string" ? part : JSON.stringify(part)))
    .join(": ");
  const status =
    httpStatus ??
    [fields.status_code, fields.status, fields.code].map(Number).find((n) => n >= 400 && n < 600);
  const label = JSON.stringify([fields.type, fields.code]);
  // Gemini states the wait, and which quota was spent, in its details.
  const text = `${label} ${message} ${JSON.stringify(fields.details)}`.slice(0, READ_CHARS);
  const isBusy = status === 429 || status === 529 || BUSY.test(text);
  const kind = kindOf(status, label, text, isBusy);
  const retryAfterMs = kind === "transient" ? waitStatedIn(text) : undefined;
  return new ModelError(kind, message, { retryAfterMs, isBusy });
}

export function cutShort(): ModelError {
  return new ModelError("transient", "The stream ended before the answer did.");
}

export function connectionFailure(error: unknown): ModelError {
  return new ModelError("transient", `The connection failed: ${messageOf(error)}`);
}

/** Not tried again: a model that has lost its way once is likely to, and each try is paid for. */
export function tooLarge(maxChars: number): ModelError {
  return new ModelError("fatal", `The answer is past limits.answerChars (${maxChars}).`);
}

function kindOf(
  status: number | undefined,
  label: string,
  text: string,
  isBusy: boolean,
): ModelErrorKind {
  if (HOPELESS.test(text)) return "fatal";
  if (status === 429) return "transient";
  if (BAD_CALL.test(text)) return "bad_call";
  if (status === 413 || OVERFLOW.test(text)) return isBusy ? "transient" : "overflow";
  if (status === undefined) return LASTING.test(label) && !isBusy ? "fatal" : "transient";
  return status >= 500 || status === 408 || status === 409 ? "transient" : "fatal";
}

function retryAfterOf(headers: Headers): number | undefined {
  const after = headers.get("retry-after") ?? "";
  const ms =
    Number(headers.get("retry-after-ms") ?? headers.get("x-ms-retry-after-ms")) ||
    Number(after) * 1000 ||
    Date.parse(after) - Date.now();
  return ms > 0 ? ms : undefined;
}

function waitStatedIn(text: string): number | undefined {
  const duration = STATED_WAIT.exec(text)?.[1]?.toLowerCase() ?? "";
  let ms = 0;
  for (const [, amount, unit] of duration.matchAll(/([\d.]+) ?(ms|mil|[hms])/g)) {
    ms += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  return ms > 0 ? ms : undefined;
}

/** Servers quote the credential that they refuse, whole or masked, and errors quote URLs. */
export function withoutSecrets(message: string, { apiKey = "", headers }: Sender): string {
  const sent = [apiKey, ...Object.values(headers).map((value) => value.replace(/^\w+ /, ""))];
  return (
    sent
      // Keyless servers are given words such as "ollama", which are no secret and occur in messages.
      .filter((secret) => secret.length > 7)
      .reduce((text, secret) => text.replaceAll(secret, "[key]"), message)
      .replace(/\b(sk-|gsk_)[\w*-]{8,}/g, "[key]")
      .replace(/\/\/[^\s/@]+@/g, "//")
  );
}
