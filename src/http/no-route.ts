import type { Context, Hono } from "hono";
import { ApiError } from "../errors.ts";

/** 405 if the path has a route for another method, and 404 otherwise. */
export function noRoute(c: Context, app: Hono, basePath: string): Response {
  const allow = ["GET", "POST", "DELETE"]
    .filter((method) => app.router.match(method, c.req.path)[0].length > 0)
    .join(", ");
  if (!allow)
    throw new ApiError(
      "not_found",
      `There is no such route. They are listed at ${basePath}/openapi.json.`,
    );
  const error = new ApiError("method_not_allowed", `This route takes ${allow}.`);
  return Response.json({ error }, { status: 405, headers: { allow } });
}
