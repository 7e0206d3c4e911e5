// The Worker as a client of an issuer, on oauth4webapi. It is loaded on first use.
import * as oauth from "oauth4webapi";
import { issuerFetch } from "./fetch.ts";

/** `issuerFetch` demands HTTPS itself, but allows loopback, which the library would not. */
const REQUEST = {
  [oauth.allowInsecureRequests]: true,
  [oauth.customFetch]: issuerFetch as (url: string, init: object) => Promise<Response>,
};

export async function discover(issuer: string): Promise<oauth.AuthorizationServer> {
  const url = new URL(issuer);
  return oauth.processDiscoveryResponse(url, await oauth.discoveryRequest(url, REQUEST));
}

function authOf(secret: string | undefined, inForm: boolean): oauth.ClientAuth {
  if (!secret) return oauth.None();
  return inForm ? oauth.ClientSecretPost(secret) : oauth.ClientSecretBasic(secret);
}

export async function revokeToken(
  endpoint: string,
  { client_id, client_secret }: { client_id: string; client_secret?: string },
  { token, inForm }: { token: string; inForm: boolean },
): Promise<void> {
  const server = { issuer: endpoint, revocation_endpoint: endpoint };
  const auth = authOf(client_secret, inForm);
  const response = await oauth.revocationRequest(server, { client_id }, auth, token, REQUEST);
  await oauth.processRevocationResponse(response);
}
