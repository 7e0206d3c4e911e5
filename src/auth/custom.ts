// Callers that the user's own code or issuer vouches for.

import type { Env } from "../util/env.ts";
import type { Awaitable } from "../util/time.ts";
import { type Caller, isGrant } from "./grants.ts";

export interface Identity {
  id: string;
  /** Entries that are not grants, such as the scope `openid`, are dropped. */
  grants: readonly string[];
}

/**
 * Names the caller of a request that has no valid key, or returns nothing for a 401.
 *
 * @example const identify: Identify = (request, env) => findUser(request.headers.get("cookie"), env)
 */
export type Identify = (request: Request, env: Env) => Awaitable<Identity | null | undefined>;

/** The caller's grants as of now, or nothing if it is gone. Asked before stored work runs. */
export type Refresh = (caller: Caller, env: Env) => Awaitable<readonly string[] | null | undefined>;

export interface Source {
  name: "jwt" | "custom";
  identify(request: Request, env: Env, token?: string): Promise<Caller | undefined>;
  issuer?(env: Env): string;
}

export function customSource(identify: Identify): Source {
  return {
    name: "custom",
    async identify(request, env) {
      const identity = await identify(request, env);
      return identity ? callerFrom("custom", identity) : undefined;
    },
  };
}

export function callerFrom(source: Source["name"] | "server", { id, grants }: Identity): Caller {
  // Without this, every user whose ID is missing would be one caller, and share its sessions.
  if (typeof id !== "string" || !id || !Array.isArray(grants)) {
    throw new Error("auth must give each caller an id (text, not empty) and a list of grants.");
  }
  return { id: `${source}:${id}`, grants: grants.filter(isGrant), source };
}
