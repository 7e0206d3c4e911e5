import type { ServerContext } from "@modelcontextprotocol/server";
import type { Call, CallDetail, JsonObject, Progress } from "./api.ts";
import { type AuthOptions, createAuth } from "./auth/auth.ts";
import { type Caller, demand } from "./auth/grants.ts";
import { runUnlogged } from "./calls/unlogged.ts";
import type { Catalog } from "./catalog/catalog.ts";
import type { CatalogTool } from "./catalog/catalog-tool.ts";
import type { WorkerHooks } from "./catalog/hooks.ts";
import type { Env } from "./env.ts";
import { type Limits, resolveLimits } from "./limits.ts";
import { createModels } from "./models/models.ts";
import type { Provider } from "./models/provider.ts";
import type { Runtime } from "./sessions/runtime.ts";
import { callInLog, callLog } from "./sessions/stubs.ts";
import type { Trace } from "./trace.ts";

export interface ExecutorOptions {
  hooks?: WorkerHooks;
  /** Your own model providers, by the prefix of their model strings. */
  providers?: Record<string, Provider>;
  /** API keys, unless this says otherwise. */
  auth?: AuthOptions;
  /** Other origins whose pages may use this Worker, such as `https://app.example.com`. */
  origins?: string[];
  limits?: Partial<Limits>;
  /** Erase sessions and direct calls that have been idle this long. By default nothing is erased. */
  retention?: { days: number };
}

/** Who is asking, where, and in which trace. */
export interface Scope {
  caller: Caller;
  env: Env;
  trace: Trace;
}

export interface DirectCall {
  tool: CatalogTool;
  input: unknown;
  idempotencyKey?: string;
  sessionId?: string;
  /** How many identical calls stand before this one in its batch. */
  occurrence?: number;
  meta?: JsonObject;
  /** The caller's connection. It cancels only a read that runs outside a log. */
  signal?: AbortSignal;
  onProgress?(update: Progress): void;
  mcp?: ServerContext;
}

/** The pipeline and everything that it was configured with. Every adapter is built on one. */
export interface Executor extends Runtime {
  origins: string[];
  /** Throws an `ApiError` when no call was made: no grant, a reused key, a repeat in progress. */
  call(scope: Scope, call: DirectCall): Promise<Call>;
  /** Throws `not_found` unless the caller may see the call. */
  readCall(scope: Scope, callId: string): Promise<CallDetail>;
}

/** @example const executor = createExecutor(createCatalog({ services }), { auth: "none" }) */
export function createExecutor(catalog: Catalog, options: ExecutorOptions = {}): Executor {
  const limits = resolveLimits(options.limits);
  if (options.retention && !(options.retention.days > 0)) {
    throw new Error("retention must be { days }, with a positive number of days.");
  }
  const executor: Executor = {
    catalog,
    limits,
    hooks: options.hooks ?? {},
    auth: createAuth(options.auth),
    origins: (options.origins ?? []).map((origin) => new URL(origin).origin),
    models: createModels(options.providers, limits),
    retentionMs: options.retention && Math.ceil(options.retention.days * 24 * 60 * 60 * 1000),

    async call(scope, call) {
      demand(scope.caller, `call:${call.tool.name}`);
      const input = call.tool.tidy(call.input);
      if (call.tool.effect !== "read" || call.sessionId !== undefined) {
        return callInLog(scope, { ...call, input });
      }
      const answer = await runUnlogged(executor, scope, call, input);
      return answer === "needs_approval"
        ? callInLog(scope, { ...call, input, held: true })
        : answer;
    },

    readCall: ({ env, caller }, callId) => callLog(env, callId).readCall(caller, callId),
  };
  return executor;
}
