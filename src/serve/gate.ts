// What every route is behind: origin, caller and trace on the way in, errors on the way out.

import type { Context } from "hono";
import { basePath } from "hono/route";
import { ApiError, statusOf } from "../api/errors.ts";
import { challengeOf } from "../auth/oauth.ts";
import { countRequest } from "../auth/rate-limits.ts";
import type { Scope } from "../catalog/context.ts";
import type { Executor } from "../executor/executor.ts";
import { roomOf } from "../room/request.ts";
import { publicError } from "../telemetry/log.ts";
import { continueTrace, traceparentOf } from "../telemetry/trace.ts";
import type { Env } from "../util/env.ts";
import type { Awaitable } from "../util/time.ts";
import { normalizePath } from "../util/urls.ts";
import type { Outgoing } from "./responses.ts";

export type Handler = (c: Context) => Promise<Response>;

/**
 * A handler, not middleware, so that mounting our routes guards nothing else in the user's app.
 * `mcp` lets OAuth tokens in, and makes a 401 say where to get one. `isApi` is for the routes
 * of the HTTP API, which know where they were mounted.
 *
 * @example app.get("/whoami", guarded(executor, (c, { caller }) => c.text(caller.id)))
 */
export function guarded(
  executor: Executor,
  handle: (c: Context, scope: Scope) => Awaitable<Outgoing>,
  { mcp = false, isApi = false }: { mcp?: boolean; isApi?: boolean } = {},
): Handler {
  const { auth } = executor;
  return unguarded(executor, async (c) => {
    const request = c.req.raw;
    const env = c.env as Env;
    // A handler may replace the trace: MCP carries one in the body.
    const trace = continueTrace(request.headers.get("traceparent"));
    // A request from the Worker's own code came to no address.
    const apiUrl = (): string | undefined =>
      scope.caller.source === "server"
        ? undefined
        : new URL(request.url).origin + (isApi ? normalizePath(basePath(c)) : executor.basePath);
    const scope = { env, trace, apiUrl } as Scope;
    const room = roomOf(c.req);
    let response: Outgoing;
    try {
      scope.caller = await auth.identify(request, env, mcp);
      await countRequest(scope.caller, request, env);
      room.enter();
      executor.welcome(scope);
      response = await handle(c, scope);
    } catch (error) {
      response = errorResponse(error, env, scope.trace.traceId);
      if (mcp && response.status === 401) {
        response.headers.set("www-authenticate", challengeOf(auth, request, env));
      }
    }
    const traceparent = traceparentOf(scope.trace);
    if (response instanceof Response) {
      return withHeaders(room.leaveWith(response), (headers) =>
        headers.set("traceparent", traceparent),
      );
    }
    const headers = { "content-type": "application/json", traceparent };
    return new Response(room.leaveWithText(response.pieces), { status: response.status, headers });
  });
}

/** For a route that needs no key. A foreign origin is still refused, and a listed one gets CORS. */
export function unguarded(
  { origins }: Executor,
  handle: (c: Context) => Awaitable<Response>,
): Handler {
  return async (c) => {
    const request = c.req.raw;
    let origin: string | undefined;
    let response: Response;
    try {
      origin = listedOrigin(request, origins);
      const isPreflight = origin && request.method === "OPTIONS";
      response = isPreflight ? preflightResponse(request) : await handle(c);
    } catch (error) {
      response = errorResponse(error, c.env as Env);
    }
    return origin ? withHeaders(response, (headers) => allowOrigin(headers, origin)) : response;
  };
}

/** For a document that holds nothing private, and that a page of any origin may read. */
export function published(handle: (c: Context) => Awaitable<Response>): Handler {
  return async (c) => {
    const response = await Promise.try(() =>
      c.req.method === "OPTIONS" ? preflightResponse(c.req.raw) : handle(c),
    ).catch((error) => errorResponse(error, c.env as Env));
    return withHeaders(response, (headers) => headers.set("access-control-allow-origin", "*"));
  };
}

/**
 * Answers browsers' preflight requests for `origins`, in an app of your own.
 *
 * @example app.options("/api/*", corsPreflight(executor))
 */
export function corsPreflight(executor: Executor): Handler {
  return unguarded(executor, () => new Response(null, { status: 204 }));
}

/** The headers of a redirect, or of an answer passed on from `fetch`, can be changed only on a copy. */
function withHeaders(response: Response, change: (headers: Headers) => void): Response {
  try {
    change(response.headers);
    return response;
  } catch {
    const copy = new Response(response.body, response);
    change(copy.headers);
    return copy;
  }
}

function errorResponse(thrown: unknown, env: Env, traceId?: string): Response {
  const error = publicError(thrown, env, { traceId });
  const response = Response.json({ error }, { status: statusOf(error) });
  if (response.status === 401) response.headers.set("www-authenticate", "Bearer");
  if (error.details?.retryAfter) response.headers.set("retry-after", error.details.retryAfter);
  return response;
}

const EXPOSED =
  "etag, mcp-protocol-version, mcp-session-id, retry-after, traceparent, www-authenticate, x-session-id, x-should-retry";

/** The request's origin, if it is listed. Throws if it is neither listed nor the Worker's own. */
function listedOrigin(request: Request, origins: readonly string[]): string | undefined {
  const origin = request.headers.get("origin");
  if (origin === null) return undefined;
  // "null" is what every sandboxed page sends.
  if (origin !== "null" && origins.includes(origin)) return origin;
  if (isOwnOrigin(origin, new URL(request.url))) return undefined;
  const message = "Requests from this origin are refused. List it in `origins` to allow it.";
  throw new ApiError("forbidden", message);
}

/** Over plain HTTP, a name that is not local may have been rebound to a developer's machine. */
function isOwnOrigin(origin: string, url: URL): boolean {
  return (
    origin === url.origin &&
    (url.protocol === "https:" || /^((.+\.)?localhost|[\d.]+|\[.+\])$/.test(url.hostname))
  );
}

function preflightResponse(request: Request): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST, PUT, DELETE",
    // MCP makes up header names from a tool's parameters, so no fixed list would do.
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
    "access-control-max-age": "7200",
  };
  return new Response(null, { status: 204, headers });
}

function allowOrigin(headers: Headers, origin: string): void {
  headers.set("access-control-allow-origin", origin);
  headers.set("access-control-expose-headers", EXPOSED);
  headers.append("vary", "Origin");
}
