import { type Context, Hono } from "hono";
import { ApiError } from "./api/errors.ts";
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
import { alongside } from "./serve/alongside.ts";
import { guarded, published, unguarded } from "./serve/gate.ts";
import { isCallbackPath } from "./serve/http/callbacks.ts";
import { httpRoutes, noRoute } from "./serve/http/routes.ts";
import { mcpRoutes } from "./serve/mcp/routes.ts";
import { everyOAuthRoute } from "./serve/oauth/routes.ts";
import { type OwnClient, ownClient } from "./serve/own-client.ts";
import type { Env } from "./util/env.ts";
import { checkOptions, type OptionNames } from "./util/options.ts";
import { SHARED_HOME } from "./util/urls.ts";

export interface WorkerOptions extends CatalogOptions, ExecutorOptions {
  /** `false` switches off the console at `/`. */
  console?: boolean;
}

export const WORKER_OPTIONS: OptionNames<WorkerOptions> = {
  ...CATALOG_OPTIONS,
  ...EXECUTOR_OPTIONS,
  console: true,
};

export interface Worker {
  fetch(request: Request, env: Env, ctx: ExecutionContext): Response | Promise<Response>;
  /**
   * Adds Toolpost to the default export of a Worker that has routes of its own. That Worker keeps
   * `/`, `/health` and every path that Toolpost has no route for. The console is at `/toolpost`.
   *
   * @example export default toolpost.alongside(app);
   */
  alongside<Own extends object>(worker: Own): Own;
  /**
   * A client for `scheduled`, `queue` and webhook handlers, which needs no key or network. Its
   * caller is `server:<id>`.
   *
   * @example await client(env, { id: "cron", grants: ["run:support"] }).session().start(run);
   */
  client: OwnClient;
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
  return {
    fetch: createApp(executor, options).fetch,
    alongside: (own) => alongside(createApp(executor, options, SHARED_HOME), executor, own),
    client: ownClient(executor),
    ...durableObjects(executor),
  };
}

export function executorOf(options: WorkerOptions): Executor {
  const { services, agents, description, console, ...rest } = options;
  return createExecutor(createCatalog({ services, agents, description }), rest);
}

/** `home` goes before the paths of the console and of `/health`. */
export function createApp(executor: Executor, options: WorkerOptions, home = ""): Hono {
  const { basePath } = executor;
  const consolePath = options.console === false ? undefined : home || "/";

  const app = new Hono({ strict: false });
  app.get(
    `${home}/health`,
    unguarded(executor, () => Response.json({ status: "ok", basePath, consolePath })),
  );
  app.route(basePath, httpRoutes(executor));
  app.route("/", mcpRoutes(executor, { consolePath }));
  app.route("/", everyOAuthRoute(executor));
  if (consolePath) {
    const issuerOf = (env: Env): string | undefined => executor.auth.signIn?.(env)?.host;
    for (const { method, path, handler } of consoleRoutes({ basePath, issuerOf }).routes) {
      app.basePath(consolePath).on(
        method,
        path,
        unguarded(executor, (c) => handler(c, async () => {})),
      );
    }
  }
  const explain = (c: Context): Response => noRoute(c, app, basePath);
  const [unknown, notPosted] = [guarded(executor, explain), unguarded(executor, explain)];
  app.notFound((c) => {
    // Clients probe for discovery documents before they sign in, and a 401 would stop their search.
    if (c.req.path.startsWith("/.well-known/")) return noDocument(c);
    // A callback's sender has no key, so a 401 would not name its mistake.
    return isCallbackPath(c.req.path) ? notPosted(c) : unknown(c);
  });
  return app;
}

const noDocument = published(() => {
  throw new ApiError("not_found", "There is no such document.");
});
