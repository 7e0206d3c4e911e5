// The MCP routes as OAuth resources, and the tokens that the Worker issues for them. Every URL
// follows from the request, so none is configured.

import type { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { ApiError } from "../api/errors.ts";
import { resourcePath } from "../api/names.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { sha256 } from "../util/hash.ts";
import { isSecure } from "../util/urls.ts";
import { type Caller, viaOAuth } from "./grants.ts";
import type { SignIn } from "./issuer/sign-in.ts";
import type { Person } from "./issuer/tickets.ts";
import { type Keys, keyringOf } from "./keys.ts";

/** How callers without a key get in, if they do. */
export interface OtherCallers {
  other?: Caller["source"];
  /** The user's own authorization server. */
  issuer?(env: Env): string;
  /** Signs people in there, if the Worker is a client of it. */
  signIn?(env: Env): SignIn | undefined;
}

/** Those whom a token can stand for. */
type Users = Pick<OtherCallers, "signIn"> & { keys: Keys };

export const METADATA_PATH = "/.well-known/oauth-protected-resource";
export const SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server";

export function hasOAuthStore(url: URL, env: Env): boolean {
  return bindingOf(env, "OAUTH_KV") !== undefined && isSecure(url);
}

/** Whether the Worker itself signs users in, which it does with a key or at their issuer. */
export function issuesTokens(auth: OtherCallers, url: URL, env: Env): boolean {
  if (auth.other === "none" || !hasOAuthStore(url, env)) return false;
  return keyringOf(env).size > 0 || auth.signIn?.(env) !== undefined;
}

/** Where an MCP client can get a token. Clients take the first. */
export function issuersOf(auth: OtherCallers, url: URL, env: Env): string[] {
  const own = issuesTokens(auth, url, env) ? [url.origin] : [];
  return auth.issuer ? [...own, auth.issuer(env)] : own;
}

/** The `WWW-Authenticate` of a 401 from an MCP route. */
export function challengeOf(auth: OtherCallers, request: Request, env: Env): string {
  const url = new URL(request.url);
  const path = resourcePath(url.pathname);
  if (!path || issuersOf(auth, url, env).length === 0) return "Bearer";
  const error = request.headers.has("authorization") ? ', error="invalid_token"' : "";
  return `Bearer resource_metadata="${url.origin}${METADATA_PATH}${path}"${error}`;
}

export const AUTHORIZE_PATH = "/oauth/authorize";
export const TOKEN_PATH = "/oauth/token";
export const REGISTER_PATH = "/oauth/register";
export const SIGN_IN_PATH = "/oauth/sign-in";
export const SESSION_PATH = "/oauth/session";
export const CALLBACK_PATH = "/oauth/callback";
export const CLIENT_PATH = "/oauth/client";

const IDLE_SECONDS = 30 * 24 * 60 * 60;

/** What a grant remembers of the key or the person that gave it. The library stores it encrypted. */
export type Granter = { keyId: string; keyHash: string } | { person: Person; ticket: string };

/** What the library files a caller's grants under. It takes no colon. */
export function oauthUser(id: string): string {
  return id.includes(":") ? sha256(id) : id;
}

export const loadLibrary = (): Promise<typeof import("@cloudflare/workers-oauth-provider")> =>
  import("@cloudflare/workers-oauth-provider");

/** The authorization server at `origin`, which issues tokens for `/mcp` and for `services`. */
export async function authorizationServer(
  origin: string,
  users: Users,
  env: Env,
  services: Iterable<string> = [],
): Promise<OAuthAuthorizationServer<Env>> {
  const { OAuthAuthorizationServer } = await loadLibrary();
  const mcp = `${origin}/mcp`;
  return new OAuthAuthorizationServer<Env>({
    issuer: origin,
    resources: [mcp, ...Array.from(services, (service) => `${mcp}/${service}`)],
    defaultResource: mcp,
    authorizeEndpoint: AUTHORIZE_PATH,
    tokenEndpoint: TOKEN_PATH,
    clientRegistrationEndpoint: REGISTER_PATH,
    // Such a client names a URL for the Worker to fetch, which is safe only under this flag.
    clientIdMetadataDocumentEnabled: Cloudflare.compatibilityFlags.global_fetch_strictly_public,
    // Editors and desktop apps have a scheme of their own. The consent page demands PKCE.
    allowPrivateUseRedirectUris: true,
    refreshTokenIdleTTL: IDLE_SECONDS,
    async tokenExchangeCallback({ props, grantType, userId }) {
      if ("person" in props && grantType !== "refresh_token") return;
      return { newProps: await recheck(props, userId, users, env) };
    },
    // The client is told. By default each refusal is logged too, with text that anyone can choose.
    onError() {},
  });
}

/** The granter as of now. `invalid_grant` ends the grant, and any other error leaves it for a retry. */
async function recheck(granter: Granter, userId: string, users: Users, env: Env): Promise<Granter> {
  const { OAuthError } = await loadLibrary();
  if ("keyId" in granter) {
    if (await users.keys.withHash(granter.keyId, granter.keyHash, env)) return granter;
    const description = "The key that signed in has been removed or changed. Sign in again.";
    throw new OAuthError("invalid_grant", { description });
  }
  try {
    const signIn = users.signIn?.(env);
    const person = await signIn?.recheckApp(granter.ticket);
    const caller = await signIn?.callerOf(person);
    if (person && caller && oauthUser(caller.id) === userId) return { ...granter, person };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const outage = { description: error.message, statusCode: 503 };
    if (error.code !== "unauthorized") throw new OAuthError("temporarily_unavailable", outage);
  }
  const description = "The issuer no longer vouches for the person who signed in. Sign in again.";
  throw new OAuthError("invalid_grant", { description });
}

/** The form of the library's tokens. Nothing else loads the library or reads its store. */
export const ACCESS_TOKEN = /^[\w.@-]{1,64}:[\w-]{16}:[\w-]{32}$/;

/** A token for `/mcp` works at every MCP route, and one for a service only at that service's. */
export async function callerOfToken(
  token: string,
  url: URL,
  env: Env,
  users: Users,
): Promise<Caller | undefined> {
  const path = resourcePath(url.pathname);
  if (!path || !hasOAuthStore(url, env)) return undefined;
  const server = await authorizationServer(url.origin, users, env);
  const found = await server.getOAuthApi(env).unwrapToken<Granter>(token);
  const isForAll = found?.audience === `${url.origin}/mcp`;
  if (!found || (!isForAll && found.audience !== url.origin + path)) return undefined;
  const service = isForAll ? undefined : path.slice("/mcp/".length);
  const granter = found.grant.props;
  if ("person" in granter) {
    const caller = await users.signIn?.(env)?.callerOf(granter.person);
    return caller && viaOAuth(caller, undefined, service);
  }
  const key = await users.keys.withHash(granter.keyId, granter.keyHash, env);
  return key && viaOAuth(key, granter.keyHash, service);
}

/** Ends some of the grants that a caller gave to apps, with their tokens. `cursor` leads to the rest. */
export async function revokeGrants(
  id: string,
  env: Env,
  cursor?: string,
): Promise<{ count: number; cursor?: string }> {
  if (bindingOf(env, "OAUTH_KV") === undefined) return { count: 0 };
  // Grants are stored without regard to the origin, and nobody signs in here.
  const server = await authorizationServer("https://localhost", {} as Users, env);
  const oauth = server.getOAuthApi(env);
  const found = await oauth.listUserGrants(oauthUser(id), { cursor, limit: 50 });
  await Promise.all(found.items.map((grant) => oauth.revokeGrant(grant.id, grant.userId)));
  return { count: found.items.length, cursor: found.cursor };
}
