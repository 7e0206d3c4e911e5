import type { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import type { Env } from "../../env.ts";
import type { Caller } from "../grants.ts";
import { keyringOf } from "../keys.ts";

export const AUTHORIZE_PATH = "/oauth/authorize";
export const TOKEN_PATH = "/oauth/token";
export const REGISTER_PATH = "/oauth/register";

const IDLE_SECONDS = 30 * 24 * 60 * 60;

/** What a sign-in remembers of its key. The library stores it encrypted. */
export interface SignIn {
  keyId: string;
  keyHash: string;
}

/** The key that signed in, unless it has been removed or given another value since. */
export function keyOf({ keyId, keyHash }: SignIn, env: Env): Caller | undefined {
  const key = keyringOf(env).get(keyHash);
  return key?.id === keyId ? key : undefined;
}

export const loadLibrary = (): Promise<typeof import("@cloudflare/workers-oauth-provider")> =>
  import("@cloudflare/workers-oauth-provider");

/** The authorization server at `origin`, which issues tokens for `/mcp` and for `services`. */
export async function authorizationServer(
  origin: string,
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
    // The consent page narrows this to the callbacks that it knows.
    allowPrivateUseRedirectUris: true,
    refreshTokenIdleTTL: IDLE_SECONDS,
    tokenExchangeCallback({ props }) {
      if (keyOf(props, env)) return;
      const description = "The key that signed in has been removed or changed. Sign in again.";
      throw new OAuthError("invalid_grant", { description });
    },
    // The client is told. By default each refusal is logged too, with text that anyone can choose.
    onError() {},
  });
}
