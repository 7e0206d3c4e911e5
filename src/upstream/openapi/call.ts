// One attempt at an operation: sends its request once, and judges what came back.

import { messageOf } from "../../api/errors.ts";
import type { Effect, JsonObject } from "../../api/types.ts";
import { Reply } from "../../catalog/content.ts";
import type { ToolContext } from "../../catalog/context.ts";
import { LibraryError, TokenRefused, ToolError } from "../../catalog/tool.ts";
import { redact as hideVariables, logException } from "../../telemetry/log.ts";
import { type Awaitable, pause } from "../../util/time.ts";
import { BUSY_STATUSES, failureOf, type Purpose, upstreamError } from "../attempt.ts";
import { briefly, type Endpoint, endpointFor, KEY_LENGTH, redact } from "../endpoint.ts";
import type { OpenApiLock, Operation } from "./lock.ts";
import { inputForPage, nextLinkIn } from "./pages.ts";
import { type ApiRequest, posesAs, requestFor } from "./request.ts";
import { bytesOf, outputOf, TooLarge, textOf } from "./response.ts";
import { send, sendOnce } from "./send.ts";

const MAX_ERROR_CHARS = 4000;
/** A read waits out a `Retry-After` of up to this, and otherwise fails at once. */
const MAX_PAUSE_MS = 5000;
/** These say where the request should have gone. A 302 or 303 may come after the work. */
const MOVED_STATUSES = [301, 307, 308];

/** An operation, and what the user's file adds to it. */
export interface Target {
  service: string;
  lock: OpenApiLock;
  operation: Operation;
  effect: Effect;
  idempotencyHeader?: string;
  /** Where `ctx.token` goes, if not in `Authorization` as a bearer token. */
  tokenHeader?: string;
  /** By input field: a value, or a function of `ctx`. */
  fixed: Record<string, unknown>;
  output?(body: unknown, ctx: ToolContext): Awaitable<unknown>;
}

type FixedValues = Record<string, unknown>;

/** The API answered 4xx. `reconcile` can tell "not found" from the rest by `status`. */
class Refusal extends ToolError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export async function callOperation(
  target: Target,
  input: JsonObject,
  ctx: ToolContext,
  purpose: Purpose,
): Promise<Reply> {
  const { service, operation } = target;
  const fixed = await fixedValues(target, ctx);
  const endpoint = endpointOf(target, fixed, ctx);
  const request = prepare(target, input, fixed, ctx, endpoint);
  const scrub = (text: string): string => redact(text, { secrets: endpoint.credentials ?? [] });

  function unanswered(error: unknown): never {
    if (error instanceof TooLarge) throw error;
    ctx.signal.throwIfAborted();
    const reason = briefly(messageOf(error), endpoint);
    throw failureOf(service, purpose, { verdict: "unanswered", reason });
  }

  const follows = purpose !== "change" && !operation.redirects && endpoint.secrets.length === 0;
  const sending =
    target.effect === "write"
      ? sendOnce(request, ctx.signal, operation.body !== undefined)
      : send(request, ctx.signal, follows);
  const response = await sending.catch(unanswered);
  const { status, headers } = response;
  const located = (link?: string | null): string | undefined =>
    link ? scrub(URL.parse(link, request.url.href)?.href ?? link) : undefined;
  const location = located(headers.get("location"));

  if (!response.ok && !operation.redirects?.includes(status)) {
    const said = await bytesOf(response).then(
      (bytes) => textOf(bytes, headers),
      () => "",
    );
    if (status === 401 && ctx.token !== undefined) throw new TokenRefused();
    const detail = status < 400 && location ? `The redirect to ${location} is not followed.` : said;
    throw await failureOn(response, redact(detail, endpoint), service, purpose, ctx.signal);
  }
  try {
    const bytes = await bytesOf(response).catch(unanswered);
    const uri = `${service}:${operation.path}`;
    const body =
      location && (status >= 300 || bytes.length === 0)
        ? { location }
        : outputOf(bytes, headers, uri, scrub);
    const link = located(nextLinkIn(headers));
    const asked = { url: URL.parse(scrub(request.url.href)), input, fixed };
    const nextPage = link ? { url: link, input: inputForPage(link, operation, asked) } : undefined;
    return await trimmed(target, new Reply({ output: body, nextPage }), ctx);
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    return new Reply({ outputError: { code: "output_too_large", message: error.message } });
  }
}

/** Some APIs take their key as a parameter or a field, so a fixed value may be a credential too. */
function endpointOf(
  { service, lock, operation, tokenHeader }: Target,
  fixed: FixedValues,
  { env, token }: ToolContext,
): Endpoint {
  const address = { ...lock, url: operation.url ?? lock.url };
  const endpoint = endpointFor(service, address, env, { token, header: tokenHeader });
  const keys = Object.values(fixed)
    .filter((value) => typeof value === "string")
    .filter((text) => text.length >= KEY_LENGTH && hideVariables(text, env) !== text);
  endpoint.secrets.push(...keys);
  endpoint.credentials?.push(...keys);
  return endpoint;
}

function prepare(
  target: Target,
  input: JsonObject,
  fixed: FixedValues,
  ctx: ToolContext,
  endpoint: Endpoint,
): ApiRequest {
  try {
    const rival = Object.keys(input).find((field) => posesAs(field, Object.keys(fixed)));
    if (rival) throw new Error(`${rival} cannot be set`);
    const request = requestFor(target.operation, { ...input, ...fixed }, endpoint);
    request.headers.set("traceparent", ctx.traceparent);
    if (target.idempotencyHeader) request.headers.set(target.idempotencyHeader, ctx.callId);
    return request;
  } catch (error) {
    const message = `Invalid input for ${ctx.tool}: ${briefly(messageOf(error), endpoint)}`;
    throw new LibraryError(message, { code: "invalid_input" });
  }
}

/** A missing value stops the call: without it, a list would not be narrowed to the caller's own. */
async function fixedValues({ fixed }: Target, ctx: ToolContext): Promise<FixedValues> {
  const values: FixedValues = {};
  for (const [field, rule] of Object.entries(fixed)) {
    try {
      values[field] = typeof rule === "function" ? await rule(ctx) : rule;
    } catch (error) {
      if (error instanceof ToolError) throw error;
      logException(error, ctx.env, { callId: ctx.callId, tool: ctx.tool });
    }
    if ((values[field] ?? "") !== "") continue;
    const message = `${ctx.tool} was not called, because its ${field} has no value for this caller.`;
    throw new LibraryError(message, { code: "blocked" });
  }
  return values;
}

async function failureOn(
  { status, headers }: Response,
  said: string,
  service: string,
  purpose: Purpose,
  signal: AbortSignal,
): Promise<Error> {
  const retryAfter = headers.get("retry-after");
  const heading = `HTTP ${status}${retryAfter ? ` (Retry-After: ${retryAfter})` : ""}`;
  const reason = `${heading} ${said.trim()}`.trim().slice(0, MAX_ERROR_CHARS).toWellFormed();
  const isBusy = BUSY_STATUSES.includes(status);
  if (status < 400) {
    const mayHaveRun = purpose === "change" && !MOVED_STATUSES.includes(status);
    if (!mayHaveRun) return upstreamError(`${service} answered ${reason}`);
  }
  const waitMs = retryAfter ? Number(retryAfter) * 1000 || Date.parse(retryAfter) - Date.now() : 0;
  const triesAgain = purpose === "read" && !(waitMs > MAX_PAUSE_MS) && (isBusy || status >= 500);
  if (triesAgain && waitMs > 0) await pause(waitMs, signal);
  if (status >= 400 && status < 500 && !triesAgain) return new Refusal(status, reason);
  const verdict = isBusy ? "busy" : "unanswered";
  return failureOf(service, purpose === "read" && !triesAgain ? "last read" : purpose, {
    verdict,
    reason,
  });
}

/**
 * The API has answered, so a fault in the user's function must not leave a change `unknown`. A
 * `ToolError` is no fault: it is for an API that refuses with a 200.
 */
async function trimmed({ output }: Target, reply: Reply, ctx: ToolContext): Promise<Reply> {
  if (!output) return reply;
  try {
    return new Reply({ ...reply.fields, output: await output(reply.fields.output, ctx) });
  } catch (error) {
    if (error instanceof ToolError) throw error;
    logException(error, ctx.env, { callId: ctx.callId, tool: ctx.tool }, reply.fields.output);
    const message = `The output function of ${ctx.tool} failed; the Worker's log has the cause.`;
    return new Reply({ outputError: { code: "invalid_output", message } });
  }
}
