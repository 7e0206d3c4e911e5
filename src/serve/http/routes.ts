import { type Context, Hono } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Executor } from "../../executor/executor.ts";
import { guarded } from "../gate.ts";
import { openAiRoutes } from "../openai/routes.ts";
import { checkQuery } from "../parameters.ts";
import { JsonText, json, type Outgoing } from "../responses.ts";
import type { RouteTable } from "../route.ts";
import { uiChatRoutes } from "../ui-chat/routes.ts";
import { CALLBACK_PATH, callbackHandler } from "./callbacks.ts";
import { callRoutes } from "./calls.ts";
import { connectionRoutes } from "./connections.ts";
import { discoveryRoutes } from "./discovery.ts";
import { erasureRoutes } from "./erasure.ts";
import { historyRoutes } from "./history.ts";
import { keyRoutes } from "./keys.ts";
import { openApiRoute } from "./openapi.ts";
import { promptAndResourceRoutes } from "./prompts-resources.ts";
import { runRoutes } from "./runs.ts";
import { scheduleRoutes } from "./schedules.ts";
import { sessionRoutes } from "./sessions.ts";

const TABLES: RouteTable[] = [
  discoveryRoutes,
  promptAndResourceRoutes,
  callRoutes,
  runRoutes,
  sessionRoutes,
  scheduleRoutes,
  keyRoutes,
  erasureRoutes,
  connectionRoutes,
  historyRoutes,
  openAiRoutes,
  uiChatRoutes,
];

/**
 * The HTTP API, to mount under any path.
 *
 * @example app.route("/api", httpRoutes(executor))
 */
export function httpRoutes(executor: Executor): Hono {
  const app = new Hono({ strict: false });
  const routes = TABLES.flatMap((table) => table(executor));
  for (const route of [...routes, openApiRoute(executor, routes)]) {
    const { method, path, parameters, hasArguments, handle } = route;
    const respond = async (c: Context, scope: Scope): Promise<Outgoing> => {
      checkQuery(c, parameters, hasArguments?.(c));
      const answer = await handle(c, scope);
      return answer instanceof Response || answer instanceof JsonText ? answer : json(answer);
    };
    app.on(
      method,
      route.takesSlashes ? `${path}{.+}` : path,
      guarded(executor, respond, { isApi: true }),
    );
  }
  app.post(CALLBACK_PATH, callbackHandler(executor));
  return app;
}

/** 405 if the path has a route for another method, and 404 otherwise. */
export function noRoute(c: Context, app: Hono, basePath: string): Response {
  const allow = ["GET", "POST", "PUT", "DELETE"]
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
