import type { Context } from "hono";
import type * as z from "zod";
import { ApiError } from "../api/errors.ts";
import type { Scope } from "../calls/request.ts";
import type { Executor } from "../executor/executor.ts";
import type { PageRequest } from "../sessions/paging.ts";
import { sha256 } from "../util/hash.ts";
import type { Awaitable } from "../util/time.ts";
import type { Answer, JsonAnswer } from "./gate.ts";
import type { ANSWERS, PARAMETERS } from "./http/openapi-parts.ts";

/** One route of the API. The router and the OpenAPI document are both made from these. */
export interface Route {
  method: "GET" | "POST" | "DELETE";
  /** Under the base path, in Hono's form: `/calls/:callId`. */
  path: string;
  operationId: string;
  summary: string;
  /** Query parameters and headers. */
  parameters?: (keyof typeof PARAMETERS)[];
  body?: z.ZodType;
  answer?: keyof typeof ANSWERS;
  handle(c: Context, scope: Scope): Awaitable<Answer>;
}

export type RouteTable = (executor: Executor) => Route[];

const DEFAULT_PAGE = 100;
const MAX_PAGE = 500;

export function pageOf(c: Context): PageRequest {
  const limit = Number(c.req.query("limit") || DEFAULT_PAGE);
  if (!Number.isInteger(limit) || limit < 1) {
    throw new ApiError("invalid_request", "limit must be a positive whole number.");
  }
  return { limit: Math.min(limit, MAX_PAGE), cursor: c.req.query("cursor") };
}

/** A query parameter that takes one of a few words, in any letter case. */
export function choiceOf<Choice extends string>(
  c: Context,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const value = c.req.query(name)?.toLowerCase();
  if (!value || choices.includes(value as Choice))
    return (value || undefined) as Choice | undefined;
  throw new ApiError("invalid_request", `${name} must be one of: ${choices.join(", ")}.`);
}

export function json(text: string, status = 200): JsonAnswer {
  return { text, status };
}

export function eventStream(stream: ReadableStream): Response {
  return new Response(stream, {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "content-encoding": "identity",
    },
  });
}

/** An answer that is encoded once and served many times. */
export function cacheable(text: string, type = "application/json"): (c: Context) => Response {
  const body = new TextEncoder().encode(text);
  const etag = `"${sha256(text).slice(0, 32)}"`;
  const headers = {
    etag,
    "cache-control": "private, no-cache",
    vary: "Authorization",
    "content-type": type,
  };
  return (c) =>
    c.req.header("if-none-match")?.includes(etag)
      ? new Response(null, { status: 304, headers })
      : new Response(body, { headers });
}
