// Callers that the user's own code or issuer vouches for.

import type { JsonObject } from "../api/types.ts";
import type { Env } from "../util/env.ts";
import { isObject } from "../util/json.ts";
import type { Awaitable } from "../util/time.ts";
import { type Caller, isGrant } from "./grants.ts";
import { callerId } from "./ids.ts";
import type { SignIn } from "./issuer/sign-in.ts";

const MAX_TENANT_CHARS = 128;

/** They are stored with each call and run. */
const MAX_ATTRIBUTE_CHARS = 4096;

export const TENANT_RULE = `text of 1 to ${MAX_TENANT_CHARS} characters, with no control characters`;

export interface Identity {
  id: string;
  /** Entries that are not grants, such as the scope `openid`, are dropped. */
  grants: readonly string[];
  tenant?: string | null;
  attributes?: JsonObject | null;
}

/**
 * Names the caller of a request that has no valid key, or returns nothing for a 401.
 *
 * @example const identify: Identify = (request, env) => findUser(request.headers.get("cookie"), env)
 */
export type Identify = (request: Request, env: Env) => Awaitable<Identity | null | undefined>;

/**
 * The caller's grants as of now, or nothing if it is gone. Asked before stored work runs. `subject`
 * is the token's `sub`, or the `id` that your function gave.
 */
export type Refresh = (
  caller: Caller & { subject: string },
  env: Env,
) => Awaitable<readonly string[] | null | undefined>;

export interface Source {
  name: "jwt" | "custom";
  /** `expiresAt` is that of the token which named the caller. */
  identify(
    request: Request,
    env: Env,
    token?: string,
  ): Promise<(Caller & { expiresAt?: number }) | undefined>;
  issuer?(env: Env): string;
  signIn?(env: Env): SignIn | undefined;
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

export function callerFrom(source: Source["name"] | "server", identity: Identity): Caller {
  const { id, grants } = identity;
  // Without this, every user whose ID is missing would be one caller, and share its sessions.
  if (typeof id !== "string" || !id || !Array.isArray(grants)) {
    throw new Error("auth must give each caller an id (text, not empty) and a list of grants.");
  }
  const details = detailsOf(
    identity,
    (problem) => new Error(`auth gave a caller that ${problem}.`),
  );
  return {
    id: callerId(source, id, details.tenant),
    grants: grants.filter(isGrant),
    source,
    ...details,
  };
}

export function isTenant(value: unknown): value is string {
  if (typeof value !== "string" || !value || value.length > MAX_TENANT_CHARS) return false;
  return value.isWellFormed() && !/\p{Cc}/u.test(value);
}

/** The tenant and attributes that a source gave, if any. Throws `wrong(problem)` if one is unfit. */
export function detailsOf(
  { tenant, attributes }: { tenant?: unknown; attributes?: unknown },
  wrong: (problem: string) => Error,
): Pick<Caller, "tenant" | "attributes"> {
  const details: Pick<Caller, "tenant" | "attributes"> = {};
  if (tenant !== undefined && tenant !== null) {
    if (!isTenant(tenant)) throw wrong(`has a "tenant" that is not ${TENANT_RULE}`);
    details.tenant = tenant;
  }
  if (attributes !== undefined && attributes !== null) {
    const json = isObject(attributes) && JSON.stringify(attributes);
    if (!json || json.length > MAX_ATTRIBUTE_CHARS) {
      throw wrong(
        `has "attributes" that are not an object of at most ${MAX_ATTRIBUTE_CHARS} characters`,
      );
    }
    // Read back, so that the user's code sees the same before and after a wait.
    details.attributes = JSON.parse(json);
  }
  return details;
}
