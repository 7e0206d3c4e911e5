// The MCP routes as OAuth resources, and the tokens that the Worker issues for them. Every URL
// follows from the request, so none is configured.

import type { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { resourcePath } from "../api/names.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { sha256 } from "../util/hash.ts";
import { isSecure } from "../util/urls.ts";
import { type Caller, viaOAuth } from "./grants.ts";
import { type Keys, keyringOf } from "./keys.ts";

/** How callers without a key get in, if they do. */
export interface OtherCallers {
  other?: Caller["source"];
  /** The user's own authorization server. */
  issuer?(env: Env): string;
}

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

export function hasOAuthStore(url: URL, env: Env): boolean {
  return bindingOf(env, "OAUTH_KV") !== undefined && isSecure(url);
}

/** Whether the Worker itself signs users in, which it does with a key. */
export function issuesTokens(auth: OtherCallers, url: URL, env: Env): boolean {
  return auth.other !== "none" && hasOAuthStore(url, env) && keyringOf(env).size > 0;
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

const IDLE_SECONDS = 30 * 24 * 60 * 60;

/** What a sign-in remembers of its key. The library stores it encrypted. */
export interface SignIn {
  keyId: string;
  keyHash: string;
}

/** What the library files a caller's grants under. It takes no colon. */
export function oauthUser(id: string): string {
  return id.includes(":") ? sha256(id) : id;
}

export const loadLibrary = (): Promise<typeof import("@cloudflare/workers-oauth-provider")> =>
  import("@cloudflare/workers-oauth-provider");

/** The authorization server at `origin`, which issues tokens for `/mcp` and for `services`. */
export async function authorizationServer(
  origin: string,
  keys: Keys,
  env: Env,
  services: Iterable<string> = [],
): Promise<OAuthAuthorizationServer<Env>> {
  const { OAuthAuthorizationServer, OAuthError } = await loadLibrary();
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
    async tokenExchangeCallback({ props }) {
      if (await keys.withHash(props.keyId, props.keyHash, env)) return;
      const description = "The key that signed in has been removed or changed. Sign in again.";
      throw new OAuthError("invalid_grant", { description });
    },
    // The client is told. By default each refusal is logged too, with text that anyone can choose.
    onError() {},
  });
}

/** The form of the library's tokens. Nothing else loads the library or reads its store. */
export const ACCESS_TOKEN = /^[\w.@-]{1,64}:[\w-]{16}:[\w-]{32}$/;

/** A token for `/mcp` works at every MCP route, and one for a service only at that service's. */
export async function callerOfToken(
  token: string,
  url: URL,
  env: Env,
  keys: Keys,
): Promise<Caller | undefined> {
  const path = resourcePath(url.pathname);
  if (!path || !hasOAuthStore(url, env)) return undefined;
  const server = await authorizationServer(url.origin, keys, env);
  const found = await server.getOAuthApi(env).unwrapToken<SignIn>(token);
  const isForAll = found?.audience === `${url.origin}/mcp`;
  if (!found || (!isForAll && found.audience !== url.origin + path)) return undefined;
  const service = isForAll ? undefined : path.slice("/mcp/".length);
  const { keyId, keyHash } = found.grant.props;
  const key = await keys.withHash(keyId, keyHash, env);
  return key && viaOAuth(key, keyHash, service);
}
