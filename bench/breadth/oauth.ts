import { hash, randomUUID } from "node:crypto";
import { ask } from "../harness/http.ts";
import { ADMIN_KEY } from "../harness/workerd.ts";

const redirect_uri = "http://127.0.0.1/callback";

/** Registers a client, consents with the admin's key, and gives its access token. */
export async function newOAuthToken(origin: string): Promise<string> {
  const endpoints = await ask<Record<string, string>>(
    `${origin}/.well-known/oauth-authorization-server`,
  );
  const { client_id } = await ask<{ client_id: string }>(`${endpoints.registration_endpoint}`, {
    redirect_uris: [redirect_uri],
    token_endpoint_auth_method: "none",
  });
  const code_verifier = randomUUID() + randomUUID();
  const client = { client_id, redirect_uri, resource: `${origin}/mcp` };
  const query = new URLSearchParams({
    ...client,
    response_type: "code",
    code_challenge: hash("sha256", code_verifier, "base64url"),
    code_challenge_method: "S256",
  });
  const consent = await submit(`${endpoints.authorization_endpoint}?${query}`, {
    key: ADMIN_KEY,
    decision: "approve",
  });
  const code = `${new URL(`${consent.headers.get("location")}`).searchParams.get("code")}`;
  const grant = { ...client, grant_type: "authorization_code", code, code_verifier };
  const tokens = await submit(`${endpoints.token_endpoint}`, grant);
  return ((await tokens.json()) as { access_token: string }).access_token;
}

function submit(url: string, form: Record<string, string>): Promise<Response> {
  return fetch(url, { method: "POST", body: new URLSearchParams(form), redirect: "manual" });
}
