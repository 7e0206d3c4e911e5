// The door that every route is behind: origin, caller and trace on the way in, errors on the way out.
import type { Context } from "hono";
import type { Scope } from "../calls/request.ts";
import type { Awaitable } from "../catalog/tool.ts";
import type { Env } from "../env.ts";
import { ApiError, statusOf } from "../errors.ts";
import type { Executor } from "../executor.ts";
import { logException } from "../telemetry.ts";
import { continueTrace, traceparentOf } from "../trace.ts";

export type Handler = (c: Context) => Promise<Response>;

/** A handler, not middleware, so that mounting our routes guards nothing else in the user's app. */
export function guarded(
  executor: Executor,
  handle: (c: Context, scope: Scope) => Awaitable<Response>,
  _options: { mcp?: boolean } = {},
): Handler {
  return unguarded(executor, async (c) => {
    const request = c.req.raw;
    const env = c.env as Env;
    const caller = await executor.auth.identify(request, env);
    const scope = { caller, env, trace: continueTrace(request.headers.get("traceparent")) };
    const response = await Promise.try(handle, c, scope).catch((error) =>
      errorResponse(error, env),
    );
    response.headers.set("traceparent", traceparentOf(scope.trace));
    return response;
  });
}

/** For a route that needs no key. A foreign origin is still refused. */
export function unguarded(
  { origins }: Executor,
  handle: (c: Context) => Awaitable<Response>,
): Handler {
  return async (c) => {
    try {
      const origin = c.req.raw.headers.get("origin");
      if (
        origin !== null &&
        !origins.includes(origin) &&
        !isOwnOrigin(origin, new URL(c.req.url))
      ) {
        throw new ApiError(
          "forbidden",
          "Requests from this origin are refused. List it in `origins` to allow it.",
        );
      }
      return await handle(c);
    } catch (error) {
      return errorResponse(error, c.env as Env);
    }
  };
}

/** Over plain HTTP, a name that is not local may have been rebound to a developer's machine. */
function isOwnOrigin(origin: string, url: URL): boolean {
  return (
    origin === url.origin &&
    (url.protocol === "https:" || /^((.+\.)?localhost|[\d.]+|\[.+\])$/.test(url.hostname))
  );
}

export function errorResponse(error: unknown, env: Env): Response {
  if (error instanceof ApiError) {
    const status = statusOf(error.code);
    return Response.json(
      { error },
      { status, headers: status === 401 ? { "www-authenticate": "Bearer" } : {} },
    );
  }
  logException(error, env, {});
  return errorResponse(
    new ApiError("internal", "The request failed unexpectedly. The Worker's log has the cause."),
    env,
  );
}
