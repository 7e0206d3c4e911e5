// The MCP routes as OAuth resources. Every URL follows from the request, so none is configured.
import { GROUP_NAME } from "../../catalog/names.ts";
import { bindingOf, type Env } from "../../env.ts";
import { isSecure } from "../../urls.ts";
import type { Auth } from "../auth.ts";
import { keyringOf } from "../keys.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** `/mcp` or `/mcp/{service}`, with no trailing slash. Nothing for any other path. */
export function resourcePath(pathname: string): string | undefined {
  const [, mcp, service, ...rest] = pathname.replace(/\/$/, "").split("/");
  if (mcp !== "mcp" || rest.length > 0) return undefined;
  if (service === undefined) return "/mcp";
  return GROUP_NAME.test(service) ? `/mcp/${service}` : undefined;
}

export function hasOAuthStore(url: URL, env: Env): boolean {
  return bindingOf(env, "OAUTH_KV") !== undefined && isSecure(url);
}

/** Whether the Worker itself signs users in, which it does with a key. */
export function issuesTokens(auth: Auth, url: URL, env: Env): boolean {
  return auth.other !== "none" && hasOAuthStore(url, env) && keyringOf(env).size > 0;
}

/** Where an MCP client can get a token. Clients take the first. */
export function issuersOf(auth: Auth, url: URL, env: Env): string[] {
  const own = issuesTokens(auth, url, env) ? [url.origin] : [];
  return auth.issuer ? [...own, auth.issuer(env)] : own;
}

/** The `WWW-Authenticate` of a 401 from an MCP route. */
export function challengeOf(auth: Auth, request: Request, env: Env): string {
  const url = new URL(request.url);
  const path = resourcePath(url.pathname);
  if (!path || issuersOf(auth, url, env).length === 0) return "Bearer";
  const error = request.headers.has("authorization") ? ', error="invalid_token"' : "";
  return `Bearer resource_metadata="${url.origin}${METADATA_PATH}${path}"${error}`;
}
