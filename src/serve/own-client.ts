// `client(env, identity)`: the usual client, whose requests go straight to the HTTP routes.

import type { Hono } from "hono";
import { callerFrom, type Identity } from "../auth/custom.ts";
import { type Caller, GRANT_FORMS, isGrant } from "../auth/grants.ts";
import { type Client, createClient, type Services } from "../client/index.ts";
import type { Executor } from "../executor/executor.ts";
import type { Env } from "../util/env.ts";
import { within } from "../util/time.ts";
import { httpRoutes } from "./http/routes.ts";

/** The longest that a timer can wait. Only the caller's signal ends the wait for an answer. */
const FOR_EVER_MS = 2 ** 31 - 1;

export type OwnClient = <S extends Services = Services>(env: Env, identity: Identity) => Client<S>;

/**
 * Clients for the Worker's own code, which need no key or network. `createWorker` returns this as `client`.
 *
 * @example await ownClient(executor)(env, { id: "cron", grants: ["run:support"] }).session().start(run);
 */
export function ownClient(executor: Executor): OwnClient {
  // These routes are mounted nowhere, and know a caller only by the request object that was made here.
  const callers = new WeakMap<Request, Caller>();
  const auth = { ...executor.auth, identify: (request: Request) => callers.get(request) as Caller };
  let routes: Hono | undefined;

  return (env, identity) => {
    const { id, grants } = identity ?? {};
    if (typeof id !== "string" || !id || !Array.isArray(grants) || !grants.every(isGrant)) {
      throw new Error(`client(env, identity) needs { id, grants }, with a list of ${GRANT_FORMS}.`);
    }
    const caller = callerFrom("server", identity);
    return createClient({
      url: "https://toolpost.invalid",
      basePath: "",
      async fetch(url, init) {
        const request = new Request(url, init);
        callers.set(request, caller);
        routes ??= httpRoutes({ ...executor, auth });
        return within(FOR_EVER_MS, routes.fetch(request, env), init.signal ?? undefined);
      },
    });
  };
}
