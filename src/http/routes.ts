import { Hono } from "hono";
import { guarded } from "../auth/gate.ts";
import type { Executor } from "../executor.ts";
import { callRoutes } from "./call-routes.ts";
import { discoveryRoutes } from "./discovery-routes.ts";
import { materialRoutes } from "./material-routes.ts";
import { openAiRoutes } from "./openai/routes.ts";
import { openApiRoute } from "./openapi.ts";
import type { RouteTable } from "./route.ts";
import { runRoutes } from "./run-routes.ts";
import { sessionRoutes } from "./session-routes.ts";

const TABLES: RouteTable[] = [
  discoveryRoutes,
  materialRoutes,
  callRoutes,
  runRoutes,
  sessionRoutes,
  openAiRoutes,
];

/**
 * The HTTP API, to mount under any path.
 *
 * @example app.route("/api", httpRoutes(executor))
 */
export function httpRoutes(executor: Executor): Hono {
  const app = new Hono({ strict: false });
  const routes = TABLES.flatMap((table) => table(executor));
  for (const { method, path, handle } of [...routes, openApiRoute(executor.catalog, routes)]) {
    app.on(method, path, guarded(executor, handle));
  }
  return app;
}
