import { Hono } from "hono";
import { CATALOG_OPTIONS, type CatalogOptions, createCatalog } from "./catalog/catalog.ts";
import { consoleRoutes } from "./console/routes.ts";
import {
  createExecutor,
  durableObjects,
  EXECUTOR_OPTIONS,
  type Executor,
  type ExecutorOptions,
  type ObjectClass,
} from "./executor/executor.ts";
import { guarded, unguarded } from "./serve/gate.ts";
import { httpRoutes, noRoute } from "./serve/http/routes.ts";
import { mcpRoutes } from "./serve/mcp/routes.ts";
import { oauthRoutes } from "./serve/oauth/routes.ts";
import type { Env } from "./util/env.ts";
import { checkOptions, type OptionNames } from "./util/options.ts";
import { DEFAULT_BASE_PATH, normalizePath } from "./util/urls.ts";

export interface WorkerOptions extends CatalogOptions, ExecutorOptions {
  /** Where the HTTP API is. By default, `/agents/api/v1`. */
  basePath?: string;
  /** `false` switches off the console at `/`. */
  console?: boolean;
}

export const WORKER_OPTIONS: OptionNames<WorkerOptions> = {
  ...CATALOG_OPTIONS,
  ...EXECUTOR_OPTIONS,
  basePath: true,
  console: true,
};

export interface Worker {
  fetch(request: Request, env: Env, ctx: ExecutionContext): Response | Promise<Response>;
  Session: ObjectClass;
  Directory: ObjectClass;
}

/**
 * Serves services over HTTP and MCP, and runs agents on them.
 *
 * @example
 * const { fetch, Session, Directory } = createWorker({ services, agents });
 * export { Session, Directory };
 * export default { fetch };
 */
export function createWorker(options: WorkerOptions): Worker {
  checkOptions("createWorker", options, WORKER_OPTIONS);
  const executor = executorOf(options);
  return { fetch: createApp(executor, options).fetch, ...durableObjects(executor) };
}

export function executorOf(options: WorkerOptions): Executor {
  const { services, agents, description, basePath, console, ...rest } = options;
  return createExecutor(createCatalog({ services, agents, description }), rest);
}

export function createApp(executor: Executor, options: WorkerOptions): Hono {
  const basePath = normalizePath(options.basePath ?? DEFAULT_BASE_PATH);

  const app = new Hono({ strict: false });
  app.get(
    "/health",
    unguarded(executor, () => Response.json({ status: "ok", basePath })),
  );
  app.route(basePath, httpRoutes(executor));
  app.route("/", mcpRoutes(executor));
  app.route("/", oauthRoutes(executor));
  if (options.console !== false) {
    for (const { method, path, handler } of consoleRoutes({ basePath }).routes) {
      app.on(
        method,
        path,
        unguarded(executor, (c) => handler(c, async () => {})),
      );
    }
  }
  app.notFound(guarded(executor, (c) => noRoute(c, app, basePath)));
  return app;
}
