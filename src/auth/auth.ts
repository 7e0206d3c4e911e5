import { ApiError } from "../api/errors.ts";
import type { Env } from "../util/env.ts";
import { isObject } from "../util/json.ts";
import { checkOptions } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import { customSource, type Identify, type Refresh, type Source } from "./custom.ts";
import { type Caller, isGrant, viaOAuth } from "./grants.ts";
import { partsOf } from "./ids.ts";
import { TICKET, type Tickets } from "./issuer/tickets.ts";
import { type JwtOptions, jwtSource, type NumberIssuer } from "./jwt.ts";
import { type Keys, keyringOf, noKeyIsSet } from "./keys.ts";
import { ACCESS_TOKEN, callerOfToken, type OtherCallers } from "./oauth.ts";
import { countFailure } from "./rate-limits.ts";
import { vouchFor } from "./trust.ts";

/** API keys work beside a JWT issuer or a function. Only `"none"` switches them off. */
export type AuthOptions =
  | "none"
  | Identify
  | { identify: Identify; jwt?: never; refresh?: Refresh }
  | { jwt: JwtOptions | ((env: Env) => JwtOptions); identify?: never; refresh?: Refresh };

export interface Auth extends OtherCallers {
  keys: Keys;
  /** Throws an `ApiError` unless the request names a caller. An OAuth token counts only at MCP. */
  identify(request: Request, env: Env, atMcp?: boolean): Awaitable<Caller>;
  /** The caller as of now, for work that waited. Nothing if it is gone. */
  refresh(caller: Caller, env: Env): Awaitable<Caller | undefined>;
  /** Whether `refresh` finds anything out, or can only repeat what the caller's request said. */
  canRecheck(caller: Caller): boolean;
}

const ANONYMOUS: Caller = { id: "anonymous", grants: ["*"], source: "none" };

export function createAuth(
  options: AuthOptions | undefined,
  keys: Keys,
  numberIssuer: NumberIssuer,
  tickets: Tickets,
): Auth {
  if (options === "none") {
    return {
      keys,
      identify: () => ANONYMOUS,
      refresh: (caller) => caller,
      canRecheck: () => true,
      other: "none",
    };
  }
  const given = typeof options === "function" ? { identify: options } : options;
  const source = given === undefined ? undefined : sourceOf(given, numberIssuer, tickets);

  const canRecheck = (caller: Caller): boolean => !!given?.refresh || !outsideSourceOf(caller);

  return {
    keys,
    canRecheck,
    other: source?.name,
    issuer: source?.issuer,
    signIn: source?.signIn,

    // Not async: a known key costs one lookup.
    identify(request, env, atMcp = false) {
      if (keyringOf(env).size === 0 && !source) throw noKeyIsSet();
      const token = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
      const key = token ? keys.callerOf(token, env) : undefined;
      if (key && !(key instanceof Promise)) return key;
      return Promise.resolve(key).then(async (stored) => {
        if (stored) return stored;
        const { expiresAt, ...caller } = await identifyWithoutKey(request, env, {
          token,
          atMcp,
          source,
          keys,
        });
        if (!canRecheck(caller)) vouchFor(caller, expiresAt);
        return caller;
      });
    },

    async refresh(caller, env) {
      // No request named this one: the user's code passed it to `client` or `createMcpServer`.
      if (caller.source === "server") return caller;
      const outside = outsideSourceOf(caller);
      if (!outside) return caller.source === "none" ? undefined : keys.refresh(caller, env);
      if (outside !== source?.name) return undefined;
      const { subject } = partsOf(caller.id);
      const grants = given?.refresh
        ? await given.refresh({ ...caller, subject }, env)
        : caller.grants;
      if (!grants) return undefined;
      const now = { ...caller, grants: grants.filter(isGrant) };
      return caller.source === "oauth" ? viaOAuth(now) : now;
    },
  };
}

/** An OAuth token is a key's, or that of a person who signed in at the issuer. */
function outsideSourceOf({ source, id }: Caller): Source["name"] | undefined {
  if (source === "oauth") return /^jwt.*:/.test(id) ? "jwt" : undefined;
  return source === "jwt" || source === "custom" ? source : undefined;
}

function sourceOf(
  options: Extract<AuthOptions, { refresh?: Refresh }>,
  numberIssuer: NumberIssuer,
  tickets: Tickets,
): Source {
  if (isObject(options))
    checkOptions("auth", options, { identify: true, jwt: true, refresh: true });
  if (options?.jwt && !options.identify) return jwtSource(options.jwt, numberIssuer, tickets);
  if (typeof options?.identify === "function" && !options.jwt) {
    return customSource(options.identify);
  }
  throw new Error('auth must be "none", a function, { identify } or { jwt }.');
}

async function identifyWithoutKey(
  request: Request,
  env: Env,
  { token, atMcp, source, keys }: { token?: string; atMcp: boolean; source?: Source; keys: Keys },
): Promise<Caller & { expiresAt?: number }> {
  if (token && ACCESS_TOKEN.test(token)) {
    const caller =
      atMcp &&
      (await callerOfToken(token, new URL(request.url), env, { keys, signIn: source?.signIn }));
    if (caller) return caller;
    // Not counted as a failure: a hosted client's users share an address, and a 401 is what makes
    // it renew a token.
    const message = "The OAuth token has expired, was withdrawn, or is not for this route.";
    throw new ApiError("unauthorized", message);
  }
  const caller =
    token && source?.signIn && TICKET.test(token)
      ? await source.signIn(env)?.callerInBrowser(token)
      : await source?.identify(request, env, token);
  if (caller) return caller;
  if (token) await countFailure(request, env);
  const what = source ? "key or token" : "key";
  throw new ApiError("unauthorized", `Send a valid ${what} as: Authorization: Bearer <${what}>`);
}
