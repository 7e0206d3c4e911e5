import { abortAllDurableObjects, createExecutionContext } from "cloudflare:test";
import { env as bindings } from "cloudflare:workers";
import { ApiError } from "../api/errors.ts";
import type { KeyRequest } from "../api/types.ts";
import type { Identity } from "../auth/custom.ts";
import { createClient } from "../client/index.ts";
import { runtimeOf } from "../executor/executor.ts";
import type { Provider } from "../models/provider.ts";
import { ownClient } from "../serve/own-client.ts";
import { bindingOf } from "../util/env.ts";
import { checkOptions, type OptionNames } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import { DEFAULT_BASE_PATH } from "../util/urls.ts";
import { createApp, executorOf, WORKER_OPTIONS, type WorkerOptions } from "../worker.ts";
import { deployToObjects, emptyStorage, interceptCommits, rawStorage } from "./objects.ts";
import { fireSchedules } from "./schedules.ts";

const ADMIN_KEY = "the-admin-key-of-the-testing-kit";
const CONNECTIONS_KEY = "7e57".repeat(16);
const ORIGIN = "https://worker.test";

/** How many test Workers there have been. The last is the live one. */
let started = 0;

export interface TestOptions extends WorkerOptions {
  /** Every agent uses this model in place of its own. */
  model?: Provider;
  /** Variables, secrets and bindings, over those of the wrangler config. */
  env?: Record<string, unknown>;
  /** The admin's token for each connection, by its name. */
  connections?: Record<string, string>;
}

const TEST_OPTIONS: OptionNames<TestOptions> = {
  ...WORKER_OPTIONS,
  model: true,
  env: true,
  connections: true,
};

export interface ApiOptions {
  /** By default POST with a body, and GET without. */
  method?: string;
  headers?: Record<string, string>;
  /** By default the admin's. */
  key?: string;
}

export interface TestWorker {
  url: string;
  /** The admin key. */
  key: string;
  /** `toolpost/client`, as the admin. */
  client: ReturnType<typeof createClient>;
  /** A bare request to the Worker. It can be given to any client that takes a `fetch`. */
  fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response>;
  /** A JSON request under the base path. */
  api<Body = unknown>(
    path: string,
    body?: unknown,
    options?: ApiOptions,
  ): Promise<{ status: number; headers: Headers; body: Body }>;
  /** Makes a key, and gives the ways to use it: `as({ id: "ann", tenant: "acme", grants })`. */
  as(key: KeyRequest): Promise<Pick<TestWorker, "key" | "client" | "api">>;
  /** What `createWorker`'s `client(env, identity)` gives. */
  ownClient(identity: Identity): TestWorker["client"];
  /** Fires each of a session's schedules now. Their runs have been queued when it resolves. */
  fireSchedules(sessionId: string, options?: { owner?: string }): Promise<void>;
  /** Every row that Toolpost has stored, as JSON: to show that something was erased, or never kept. */
  rawStorage(): Promise<string[]>;
  /** Crashes every session, then carries on with these changes to the options. Storage stays. */
  redeploy(changes?: TestOptions): Promise<void>;
}

/**
 * Your services and agents behind the real routes, pipeline and storage, which starts out empty.
 * One test Worker is live at a time.
 *
 * @example
 * const { client } = await testWorker({ services: [orders] });
 */
export async function testWorker(initial: TestOptions): Promise<TestWorker> {
  let options = initial;
  const number = ++started;
  const isLive = (): boolean => number === started;
  interceptCommits(undefined);
  await emptyStorage();
  let deployed = deploy(options, isLive);

  const fetch: TestWorker["fetch"] = async (input, init) =>
    deployed.serve(new Request(input instanceof Request ? input : new URL(input, ORIGIN), init));
  const { basePath = DEFAULT_BASE_PATH } = options;
  const worker: TestWorker = {
    url: ORIGIN,
    key: ADMIN_KEY,
    client: createClient({ url: ORIGIN, key: ADMIN_KEY, basePath, fetch }),
    fetch,
    async api(
      path,
      body,
      { method = body === undefined ? "GET" : "POST", headers, key = ADMIN_KEY } = {},
    ) {
      const response = await fetch(`${basePath}/${path}`, {
        method,
        headers: { authorization: `Bearer ${key}`, ...headers },
        body: JSON.stringify(body),
      });
      const text = await response.text();
      const isJson = text && response.headers.get("content-type")?.includes("json");
      return {
        status: response.status,
        headers: response.headers,
        body: isJson ? JSON.parse(text) : text,
      };
    },
    async as(request) {
      const { key } = await worker.client.keys.create(request);
      return {
        key,
        client: createClient({ url: ORIGIN, key, basePath, fetch }),
        api: (path, body, options) => worker.api(path, body, { key, ...options }),
      };
    },
    ownClient: (identity) => deployed.ownClient(identity),
    fireSchedules,
    rawStorage,
    async redeploy(changes) {
      options = { ...options, ...changes };
      deployed = deploy(options, isLive);
      await abortAllDurableObjects();
    },
  };
  for (const [name, token] of Object.entries(initial.connections ?? {})) {
    await worker.client.connect(name, { token });
  }
  return worker;
}

/** Requests that an earlier test left in flight are retried, and must not reach the next one's objects. */
function whileLive(name: string, isLive: () => boolean): object {
  return new Proxy(bindingOf<object>(bindings, name) as object, {
    get(namespace, key) {
      if (!isLive()) throw new ApiError("not_found", "A later testWorker() has replaced this one.");
      const member = Reflect.get(namespace, key);
      return typeof member === "function" ? member.bind(namespace) : member;
    },
  });
}

function deploy(
  given: TestOptions,
  isLive: () => boolean,
): Pick<TestWorker, "ownClient"> & { serve(request: Request): Awaitable<Response> } {
  checkOptions("testWorker", given, TEST_OPTIONS);
  const { model, env: variables, connections, ...options } = given;
  if (model) {
    options.providers = { ...options.providers, test: model };
    // It stands in for the models that have prices too, at the first of those.
    const [price] = Object.values(options.prices ?? {});
    if (price) options.prices = { "test/model": price, ...options.prices };
  }
  const env = { ...bindings, ADMIN_KEY, CONNECTIONS_KEY, ...variables };
  const workerEnv = {
    ...env,
    SESSIONS: whileLive("SESSIONS", isLive),
    DIRECTORY: whileLive("DIRECTORY", isLive),
    ...variables,
  };
  const executor = executorOf(options);
  for (const agent of model ? runtimeOf(executor).catalog.agents.values() : []) {
    agent.definition = { ...agent.definition, model: "test/model" };
  }
  const app = createApp(executor, options);
  deployToObjects(runtimeOf(executor), env);
  const client = ownClient(executor);
  return {
    serve: (request) => app.fetch(request, workerEnv, createExecutionContext()),
    ownClient: (identity) => client(workerEnv, identity),
  };
}
