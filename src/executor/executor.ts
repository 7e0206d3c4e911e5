import { type Limits, resolveLimits } from "../api/limits.ts";
import type { Call, CallDetail } from "../api/types.ts";
import { type AuthOptions, createAuth } from "../auth/auth.ts";
import { demand } from "../auth/grants.ts";
import type { DirectCall, Scope } from "../calls/request.ts";
import { runUnlogged } from "../calls/unlogged.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { WorkerHooks } from "../catalog/hooks.ts";
import { createModels } from "../models/models.ts";
import type { Provider } from "../models/provider.ts";
import { readOrigin } from "../serve/gate.ts";
import { locateCall } from "../sessions/addresses.ts";
import { callInLog } from "../sessions/requests.ts";
import { askLog } from "../sessions/rpc.ts";
import type { Runtime } from "../sessions/runtime.ts";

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
    origins: (options.origins ?? []).map(readOrigin),
    models: createModels(options.providers, limits),
    retentionMs: options.retention && Math.ceil(options.retention.days * 24 * 60 * 60 * 1000),

    async call(scope, call) {
      demand(scope.caller, `call:${call.tool.name}`);
      const input = call.tool.coerce(call.input);
      if (call.tool.effect !== "read" || call.sessionId !== undefined) {
        return callInLog(scope, { ...call, input });
      }
      const answer = await runUnlogged(executor, scope, call, input);
      return answer === "needs_approval" ? callInLog(scope, { ...call, input }, true) : answer;
    },

    readCall: async ({ env, caller }, callId) =>
      askLog(env, locateCall(callId).log, "readCall", { caller, callId }),
  };
  return executor;
}
