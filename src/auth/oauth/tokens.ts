import type { Env } from "../../env.ts";
import { type Caller, viaOAuth } from "../grants.ts";
import { hasOAuthStore, resourcePath } from "./resource.ts";
import { authorizationServer, keyOf, type SignIn } from "./server.ts";

/** The form of the library's tokens. Nothing else loads the library or reads its store. */
export const ACCESS_TOKEN = /^[\w.@-]{1,64}:[\w-]{16}:[\w-]{32}$/;

/** A token for `/mcp` works at every MCP route, and one for a service only at that service's. */
export async function callerOfToken(
  token: string,
  url: URL,
  env: Env,
): Promise<Caller | undefined> {
  const path = resourcePath(url.pathname);
  if (!path || !hasOAuthStore(url, env)) return undefined;
  const server = await authorizationServer(url.origin, env);
  const found = await server.getOAuthApi(env).unwrapToken<SignIn>(token);
  if (found?.audience !== `${url.origin}/mcp` && found?.audience !== url.origin + path) {
    return undefined;
  }
  const key = keyOf(found.grant.props, env);
  return key && viaOAuth(key, found.grant.props.keyHash);
}
