import { WorkerEntrypoint } from "cloudflare:workers";
import type { Hono } from "hono";
import type { Executor } from "../executor/executor.ts";
import type { Env } from "../util/env.ts";
import { isUnusedOAuthPath } from "./oauth/paths.ts";

type Handler = { fetch?(request: Request, env: Env, ctx: ExecutionContext): unknown };
type Entrypoint = new (ctx: ExecutionContext, env: Env) => WorkerEntrypoint<Env>;

/** A Worker's default export, changed so that `app` answers at its own paths and below `basePath`. */
export function alongside<Own extends object>(app: Hono, executor: Executor, own: Own): Own {
  // Each route up to its first parameter. An API at the root has no prefix to claim.
  const prefixes = new Set([
    executor.basePath,
    ...app.routes.map(({ path }) => path.replace(/\/[:*].*/, "")),
  ]);
  const roots = [...prefixes].filter((prefix) => prefix.length > 1).map((prefix) => `${prefix}/`);
  function isOurs(request: Request, env: Env): boolean {
    const path = app.getPath(request);
    const hasRoute = roots.some((root) => `${path}/`.startsWith(root));
    return hasRoute && !isUnusedOAuthPath(executor, path, env);
  }
  const notFound = (): Response => new Response("Not found", { status: 404 });

  if (Object.prototype.isPrototypeOf.call(WorkerEntrypoint, own)) {
    return class extends (own as Entrypoint) {
      override async fetch(request: Request): Promise<Response> {
        if (isOurs(request, this.env)) return app.fetch(request, this.env, this.ctx);
        return super.fetch?.(request) ?? notFound();
      }
    } as Own;
  }
  return {
    ...own,
    fetch(request: Request, env: Env, ctx: ExecutionContext) {
      if (isOurs(request, env)) return app.fetch(request, env, ctx);
      return (own as Handler).fetch?.(request, env, ctx) ?? notFound();
    },
  };
}
