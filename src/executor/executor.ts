// The one door. All that a caller can ask is an operation here, and each checks its own grants.
// Adapters only translate to and from these.

import { type DurableObject, waitUntil } from "cloudflare:workers";
import { LIMIT_NAMES, type Limits, resolveLimits } from "../api/limits.ts";
import { type Auth, type AuthOptions, createAuth } from "../auth/auth.ts";
import { Keys, keyringOf } from "../auth/keys.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { type CatalogTool, canWait, writtenInputOf } from "../catalog/compile-tool.ts";
import type { Scope } from "../catalog/context.ts";
import { WORKER_HOOKS, type WorkerHooks } from "../catalog/hooks.ts";
import { CatchUp } from "../directory/catch-up.ts";
import { DirectoryObject } from "../directory/object.ts";
import { createModels } from "../models/models.ts";
import type { Provider } from "../models/provider.ts";
import { type Budgets, type Prices, readPrices } from "../runs/spending.ts";
import type { Runtime } from "../sessions/jobs/shared.ts";
import { SessionObject } from "../sessions/object.ts";
import type { Env } from "../util/env.ts";
import { sha256 } from "../util/hash.ts";
import { checkOptions, type OptionNames } from "../util/options.ts";
import { DAY_MS } from "../util/time.ts";
import { DEFAULT_BASE_PATH, normalizePath } from "../util/urls.ts";
import { ownerRechecker, suffice } from "./access.ts";
import { keeperOf } from "./budgets.ts";
import { deliverCallback } from "./callbacks.ts";
import { Connections } from "./callers/connections.ts";
import { Eraser } from "./callers/erasure.ts";
import { issuerNumberer } from "./callers/issuers.ts";
import { KeyManager } from "./callers/keys.ts";
import { KeyCache } from "./callers/stored-keys.ts";
import { tickets } from "./callers/tickets.ts";
import { Calls } from "./calls.ts";
import { History } from "./history.ts";
import { Runs } from "./runs.ts";
import { Schedules } from "./schedules.ts";
import { Served } from "./served.ts";
import { Sessions } from "./sessions.ts";
import { watchLists } from "./watch.ts";

export interface ExecutorOptions {
  hooks?: WorkerHooks;
  /** Your own model providers, by the prefix of their model strings. */
  providers?: Record<string, Provider>;
  /** API keys, unless this says otherwise. */
  auth?: AuthOptions;
  /** Other origins whose pages may use this Worker, such as `https://app.example.com`. */
  origins?: string[];
  /** Where others reach this Worker, for callback URLs. By default, where each request found it. */
  publicUrl?: string;
  /** Where the HTTP API is. By default, `/agents/api/v1`. */
  basePath?: string;
  /** `search` shows MCP clients a few tools that find and call the others, in place of the list. */
  mcp?: { search?: boolean };
  limits?: Partial<Limits>;
  /** Erase sessions and direct calls that have been idle this long. By default nothing is erased. */
  retention?: { days: number };
  /** In dollars a million tokens, by model: `{ "openai/gpt-5": { input: 1.25, output: 10 } }`. */
  prices?: Prices;
  /** What each owner and each tenant may spend on models: `{ tenant: { usd: 50, per: "month" } }`. */
  budgets?: Budgets;
}

export const EXECUTOR_OPTIONS: OptionNames<ExecutorOptions> = {
  hooks: WORKER_HOOKS,
  providers: true,
  auth: true,
  origins: true,
  publicUrl: true,
  basePath: true,
  mcp: { search: true },
  limits: LIMIT_NAMES,
  retention: { days: true },
  prices: true,
  budgets: { owner: true, tenant: true },
};

export interface Executor {
  readonly calls: Calls;
  readonly runs: Runs;
  readonly sessions: Sessions;
  readonly schedules: Schedules;
  readonly history: History;
  readonly watchLists: typeof watchLists;
  readonly deliverCallback: typeof deliverCallback;
  readonly keys: KeyManager;
  readonly erase: Eraser;
  readonly connections: Connections;
  /** The whole catalog, or the one service of this name. Throws `not_found` if there is none. */
  served(service?: string): Served;
  readonly serviceNames: string[];
  /** The gate calls this for each request that it lets in. */
  welcome(scope: Scope): void;
  /** These are for the gate, which lets a request in and names its caller. */
  readonly auth: Auth;
  readonly origins: string[];
  readonly basePath: string;
  readonly mcp: { search?: boolean };
  readonly limits: Limits;
}

export type ObjectClass = new (ctx: DurableObjectState, env: Env) => DurableObject;

/** Kept beside each executor and not on it, so that an adapter cannot reach past the operations. */
const runtimes = new WeakMap<Executor, Runtime>();

/** @example const executor = createExecutor(createCatalog({ services }), { auth: "none" }) */
export function createExecutor(catalog: Catalog, options: ExecutorOptions = {}): Executor {
  checkOptions("createExecutor", options, EXECUTOR_OPTIONS);
  const limits = resolveLimits(options.limits);
  if (options.retention && !(options.retention.days > 0)) {
    throw new Error("retention must be { days }, with a positive number of days.");
  }
  const keyCache = new KeyCache();
  const auth = createAuth(options.auth, new Keys(keyCache), issuerNumberer(), tickets);
  const retentionMs = options.retention && Math.ceil(options.retention.days * DAY_MS);
  const basePath = normalizePath(options.basePath ?? DEFAULT_BASE_PATH);
  const prices = readPrices(options.prices);
  const runtime: Runtime = {
    catalog,
    limits,
    apiUrl: options.publicUrl && apiUrlAt(options.publicUrl, basePath),
    hooks: options.hooks ?? {},
    models: createModels(options.providers, limits),
    prices,
    budgets: keeperOf(options.budgets, prices, limits),
    retentionMs,
    catchUp: catchUpFor(catalog, retentionMs),
    renewSignIn: async (env, stored, save) => auth.signIn?.(env)?.renew(stored, save),
    canRecheck: auth.canRecheck,
    suffice,
    recheckOwner: ownerRechecker(auth, limits),
  };
  const served = new Map<string | undefined, Served>();
  const runs = new Runs(runtime);
  const executor: Executor = {
    calls: new Calls(runtime),
    runs,
    schedules: new Schedules(runs),
    sessions: new Sessions(runtime),
    history: new History(runtime),
    watchLists,
    deliverCallback,
    keys: new KeyManager(keyCache),
    erase: new Eraser(keyCache),
    connections: new Connections(runtime),
    served: (service) => served.getOrInsertComputed(service, () => new Served(runtime, service)),
    welcome({ env, caller }) {
      if (retentionMs) waitUntil(runtime.catchUp.noteOwner(env, caller.id));
    },
    serviceNames: [...catalog.services.keys()],
    auth,
    basePath,
    mcp: options.mcp ?? {},
    origins: (options.origins ?? []).map(readOrigin),
    limits,
  };
  runtimes.set(executor, runtime);
  return executor;
}

function catchUpFor({ tools, agents }: Catalog, retentionMs: number | undefined): CatchUp {
  const all = new Set([...tools, ...agents.values().flatMap((agent) => agent.tools.values())]);
  const waiting = [...all].filter(canWait);
  const describe = (tool: CatalogTool): unknown => [
    tool.name,
    // What `claimVersionOf` follows from, with no need to compile the schema.
    writtenInputOf(tool),
    `${tool.definition.repeatKey}`,
    !tool.definition.reconcile,
  ];
  return new CatchUp({
    hasRetention: retentionMs !== undefined,
    hasReconcile: waiting.some((tool) => tool.definition.reconcile),
    signature: () => sha256(JSON.stringify([retentionMs, waiting.map(describe)])),
    ownersOfKeys: (env) => Array.from(keyringOf(env).values(), ({ id }) => id),
  });
}

export function runtimeOf(executor: Executor): Runtime {
  return runtimes.get(executor) as Runtime;
}

/**
 * The classes to export from the Worker's entry, and bind as `SESSIONS` and `DIRECTORY`.
 *
 * @example export const { Session, Directory } = durableObjects(executor)
 */
export function durableObjects(executor: Executor): {
  Session: ObjectClass;
  Directory: ObjectClass;
} {
  class Session extends SessionObject {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, runtimeOf(executor));
    }
  }
  class Directory extends DirectoryObject {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, runtimeOf(executor));
    }
  }
  return { Session, Directory };
}

/** An entry of `origins` as browsers send it. Throws if no browser would. */
function readOrigin(entry: string): string {
  const url = URL.parse(entry);
  if (url?.host && !entry.includes("*")) {
    return `${url.protocol}//${url.host}`;
  }
  throw new Error(
    `origins has "${entry}". Give each origin whole, such as "https://app.example.com".`,
  );
}

/** `publicUrl` may be written with or without the base path. */
function apiUrlAt(publicUrl: string, basePath: string): string {
  const url = URL.parse(publicUrl);
  if (!url || !/^https?:$/.test(url.protocol) || url.search) {
    throw new Error(`publicUrl is "${publicUrl}". Give one such as "https://tools.example.com".`);
  }
  const path = normalizePath(url.pathname);
  return url.origin + (path.endsWith(basePath) ? path : path + basePath);
}
