import type { JWTPayload, JWTVerifyGetKey } from "jose";
import { ApiError } from "../api/errors.ts";
import { resourcePath } from "../api/names.ts";
import type { JsonObject } from "../api/types.ts";
import { logException } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";
import { type OptionNames, unknownOption } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import { isSecure } from "../util/urls.ts";
import { callerFrom, isTenant, type Source, TENANT_RULE } from "./custom.ts";
import { type Caller, callGrants } from "./grants.ts";
import { callerId } from "./ids.ts";
import type { SignInOptions } from "./issuer/oidc.ts";
import { type Issuer, SignIn } from "./issuer/sign-in.ts";
import type { Tickets } from "./issuer/tickets.ts";

export interface JwtOptions {
  /** The URL of the issuer's JSON Web Key Set. By default it is discovered. */
  jwks?: string;
  issuer: string;
  /** Earlier values of `issuer`, where each `sub` was the same person. Their tokens are not taken. */
  formerIssuers?: readonly string[];
  /** If this is the Worker's URL or its `/mcp`, each MCP route also takes tokens for its own URL. */
  audience: string | string[];
  /** What a verified token's holder may do. */
  grants(claims: JWTPayload, env: Env): Awaitable<readonly string[]>;
  /** The holder's tenant. A token for which this gives nothing is refused. */
  tenant?(claims: JWTPayload, env: Env): unknown;
  attributes?(claims: JWTPayload, env: Env): Awaitable<Record<string, unknown> | null | undefined>;
  /** This Worker's client at the issuer, with which its pages sign people in by OpenID Connect. */
  signIn?: SignInOptions;
}

const JWT_OPTIONS: OptionNames<JwtOptions> = {
  jwks: true,
  issuer: true,
  formerIssuers: true,
  audience: true,
  grants: true,
  tenant: true,
  attributes: true,
  signIn: { clientId: true, clientSecret: true, scopes: true, params: true },
};

/** Counts the issuers of a caller's ID from 1, in the order they were seen. `issuers` are taken for one. */
export type NumberIssuer = (id: string, issuers: string[], env: Env) => Promise<number>;

const JWT = /^[\w-]+\.[\w-]+\.[\w-]+$/;

/** The errors of jose that are about the key set, and so no fault of the caller's. */
const OUTAGES = ["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"];

export function jwtSource(
  given: JwtOptions | ((env: Env) => JwtOptions),
  numberIssuer: NumberIssuer,
  tickets: Tickets,
): Source {
  if (typeof given !== "function") checked(given);
  const optionsOf = (env: Env): JwtOptions =>
    typeof given === "function" ? checked(given(env)) : given;
  const keySets = new Map<string, JWTVerifyGetKey>();

  /** Only a key set that was found is kept, since requests cannot share a promise. */
  async function keySetOf({ jwks, issuer }: JwtOptions): Promise<JWTVerifyGetKey> {
    const known = keySets.get(jwks ?? issuer);
    if (known) return known;
    const { createRemoteJWKSet } = await import("./jose.ts");
    const found = jwks ?? (await (await import("./issuer/oidc.ts")).discover(issuer)).jwks_uri;
    const url = URL.parse(found ?? "");
    if (!url || !isSecure(url)) throw new Error("The issuer names no key set at an https URL.");
    return keySets.getOrInsert(jwks ?? issuer, createRemoteJWKSet(url));
  }

  async function verify(token: string, options: JwtOptions, env: Env): Promise<JWTPayload | null> {
    const { errors, jwtVerify } = await import("./jose.ts");
    const { issuer, audience } = options;
    try {
      const rules = { issuer, audience, requiredClaims: ["exp", "sub"], clockTolerance: 5 };
      return (await jwtVerify(token, await keySetOf(options), rules)).payload;
    } catch (error) {
      // Claims are looked at only once the signature holds, so these are not guesses.
      if (error instanceof errors.JWTExpired || error instanceof errors.JWTClaimValidationFailed) {
        throw new ApiError("unauthorized", `The token is refused: ${error.message}.`);
      }
      if (error instanceof errors.JOSEError && !OUTAGES.includes(error.code)) return null;
      logException(error, env, {});
      throw new ApiError("upstream_error", "The issuer's keys could not be read. Try again.");
    }
  }

  async function callerOf(claims: JWTPayload, options: JwtOptions, env: Env): Promise<Caller> {
    const sub = claims.sub as string;
    const caller = callerFrom("jwt", {
      id: sub,
      tenant: options.tenant && demandTenant(await options.tenant(claims, env)),
      grants: await options.grants(claims, env),
      attributes: (await options.attributes?.(claims, env)) as JsonObject | undefined,
    });
    const issuers = [options.issuer, ...(options.formerIssuers ?? [])];
    const number = await numberIssuer(caller.id, issuers, env);
    // Another issuer's user of the same name is someone else, so gets an ID that no `sub` can give.
    return number === 1 ? caller : { ...caller, id: callerId(`jwt${number}`, sub, caller.tenant) };
  }

  return {
    name: "jwt",
    issuer: (env) => optionsOf(env).issuer,

    async identify(request, env, token) {
      if (!token || !JWT.test(token)) return undefined;
      const options = optionsOf(env);
      const path = resourcePath(new URL(request.url).pathname);
      const audience = audiencesAt(path, options);
      const claims = await verify(token, { ...options, audience }, env);
      if (typeof claims?.sub !== "string" || !claims.sub) return undefined;
      const caller = await callerOf(claims, options, env);
      // One that is only for a service's URL must not read the calls of other services there.
      const isForAll = audiencesAt("/mcp", options).some((url) =>
        [claims.aud].flat().includes(url),
      );
      if (!isForAll) {
        caller.service = path?.slice("/mcp/".length);
        caller.grants = callGrants(caller.grants, caller.service);
      }
      return { ...caller, expiresAt: (claims.exp as number) * 1000 };
    },

    signIn(env) {
      const options = optionsOf(env);
      if (!options.signIn) return undefined;
      const issuer: Issuer = {
        client: { ...options.signIn, issuer: options.issuer },
        callerOf: (claims) => callerOf(claims, options, env),
        verify: async (token) =>
          JWT.test(token) ? verify(token, options, env).catch(unlessRefused) : null,
      };
      return new SignIn(issuer, tickets, env);
    },
  };
}

function unlessRefused(error: ApiError): null {
  if (error.code === "unauthorized") return null;
  throw error;
}

function demandTenant(tenant: unknown): string {
  if (isTenant(tenant)) return tenant;
  const problem = tenant ? `its tenant is not ${TENANT_RULE}` : "it names no tenant";
  throw new ApiError("unauthorized", `The token is refused: ${problem}.`);
}

/**
 * An MCP client asks the issuer for a token for the URL that it was given. The host comes from the
 * configured audience and never from the request, so a token for another server stays useless.
 */
function audiencesAt(path: string | undefined, { audience }: JwtOptions): string[] {
  return [audience].flat().flatMap((given) => {
    const origin = /^(https?:\/\/[^/]+)(\/mcp)?\/?$/.exec(given)?.[1];
    if (!path || !origin) return given;
    const urls = [given.replace(/\/$/, ""), `${origin}/mcp`, origin + path];
    return urls.flatMap((url) => [url, `${url}/`]);
  });
}

/** jose skips the check of an issuer or audience that is undefined, as an unset variable is. */
function checked(options: JwtOptions): JwtOptions {
  const unknown = unknownOption(options, JWT_OPTIONS);
  if (unknown) throw new ApiError("misconfigured", `auth.jwt cannot work: ${unknown}.`);
  const { jwks, issuer, formerIssuers = [], audience, grants, signIn } = options;
  if (!Array.isArray(formerIssuers) || !formerIssuers.every((one) => typeof one === "string")) {
    throw new ApiError("misconfigured", "auth.jwt.formerIssuers must be a list of issuers.");
  }
  for (const name of ["tenant", "attributes"] as const) {
    if (options[name] !== undefined && typeof options[name] !== "function") {
      throw new ApiError("misconfigured", `auth.jwt.${name} must be a function of the claims.`);
    }
  }
  if (signIn && !(signIn.clientId && Array.isArray(signIn.scopes ?? []))) {
    throw new ApiError(
      "misconfigured",
      "auth.jwt.signIn needs a clientId, and any scopes as a list.",
    );
  }
  // The issuer is fetched from only for discovery. Otherwise it may be any name.
  const fetched = [jwks ?? issuer, ...(signIn ? [issuer] : [])].map((url) => URL.parse(url));
  if (
    fetched.every((url) => url && isSecure(url)) &&
    issuer &&
    audience?.length &&
    typeof grants === "function"
  ) {
    return options;
  }
  const message =
    "auth.jwt needs issuer, audience and a grants function. Its jwks must be an https URL, and so must its issuer if there is no jwks or there is a signIn.";
  throw new ApiError("misconfigured", message);
}
