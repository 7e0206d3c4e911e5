// A connection's dealings with its issuer. The MCP SDK's client speaks OAuth here for every type,
// since it also takes the loose answers of issuers such as GitHub and Slack.
import {
  type AuthorizationServerMetadata,
  auth,
  computeScopeUnion,
  discoverAuthorizationServerMetadata,
  discoverOAuthServerInfo,
  exchangeAuthorization,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
  type OAuthClientInformationMixed,
  type OAuthClientMetadata,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
  startAuthorization,
} from "@modelcontextprotocol/client";
// This import must stay, for the reason given in ../mcp/connection.ts.
import * as z from "zod";
import { $ZodError } from "zod/v4/core";
import { ApiError, messageOf } from "../../api/errors.ts";
import { endsGrant, errorCodeOf, isAboutClient, issuerFetch } from "../../auth/issuer/fetch.ts";
import type { McpOAuthOptions, OAuthOptions } from "../../catalog/connection.ts";
import { type Env, settingOf } from "../../util/env.ts";
import { isSecure } from "../../util/urls.ts";
import { PLACEHOLDER } from "../endpoint.ts";

type Options = OAuthOptions | McpOAuthOptions;

/** What can be sent as a bearer token. */
const TOKEN = z.string().regex(/^[ -~]+$/);

export interface Tokens {
  token: string;
  refreshToken?: string;
  expiresAt?: number;
}

/** An issuer, and who we are to it. */
export interface Server {
  url: string;
  metadata?: AuthorizationServerMetadata;
  /** Only if it was not configured. */
  client?: OAuthClientInformationMixed;
  resource?: string;
}

/** What must be kept while the person is at the issuer. */
export interface Authorization {
  server: Server;
  verifier: string;
  redirectUri: string;
  scopes: string[];
}

export interface Beginning {
  redirectUri: string;
  state: string;
  /** Asked for beside those of the options. */
  scopes?: string[];
  /** Where `clientMetadata` is published, if an issuer can read it there. */
  clientMetadataUrl?: string;
}

export function clientMetadata(redirectUri: string): OAuthClientMetadata {
  return {
    client_name: "Toolpost",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
  };
}

/** Gives the address that the person is sent to. */
export async function begin(
  name: string,
  given: Options,
  env: Env,
  beginning: Beginning,
): Promise<Authorization & { location: string }> {
  const options = filled(given, env);
  const start =
    options.type === "mcp" ? startAtMcp(options, beginning) : startAt(options, beginning);
  const { url, ...started } = await start.catch((error) => Promise.reject(failure(name, error)));
  if (!isSecure(url)) throw failure(name, new Error("its sign-in page is not https"));
  for (const [key, value] of Object.entries(options.params ?? {})) url.searchParams.set(key, value);
  const scopes = url.searchParams.get("scope")?.split(" ") ?? [];
  return { ...started, redirectUri: beginning.redirectUri, scopes, location: url.href };
}

type Started = Pick<Authorization, "server" | "verifier"> & { url: URL };

async function startAt(options: OAuthOptions, beginning: Beginning): Promise<Started> {
  const server = await serverOf(options);
  const { authorizationUrl, codeVerifier } = await startAuthorization(server.url, {
    ...argumentsFor(options, server),
    redirectUrl: beginning.redirectUri,
    state: beginning.state,
    scope: computeScopeUnion(...(options.scopes ?? []), ...(beginning.scopes ?? [])),
  });
  return { server, verifier: codeVerifier, url: authorizationUrl };
}

/** Each time, the issuer is discovered and a client is registered afresh: either may have changed. */
async function startAtMcp(options: McpOAuthOptions, beginning: Beginning): Promise<Started> {
  const { redirectUri, clientMetadataUrl, state, scopes = [] } = beginning;
  const { scope, resourceMetadataUrl } = await challengeOf(options.url);
  const started = { server: {} } as Started;
  await auth(
    {
      redirectUrl: redirectUri,
      clientMetadata: clientMetadata(redirectUri),
      clientMetadataUrl,
      state: () => state,
      saveDiscoveryState({ authorizationServerUrl: url, authorizationServerMetadata: metadata }) {
        started.server = held({ url, metadata }, options);
      },
      saveResourceUrl: (resource) => void Object.assign(started.server, { resource }),
      clientInformation: (at) => (options.clientId ? { ...clientOf(options), ...at } : undefined),
      saveClientInformation: (client) => void Object.assign(started.server, { client }),
      saveCodeVerifier: (verifier) => void Object.assign(started, { verifier }),
      redirectToAuthorization: (url) => void Object.assign(started, { url }),
      // These are for the second half, which `finish` does.
      codeVerifier: () => started.verifier,
      tokens: () => undefined,
      saveTokens() {},
    },
    {
      serverUrl: options.url,
      resourceMetadataUrl,
      scope: computeScopeUnion(...(options.scopes ?? [scope]), ...scopes),
      fetchFn: issuerFetch,
    },
  );
  return started;
}

/** What an MCP server tells a client that has no token. */
async function challengeOf(url: string): Promise<{ scope?: string; resourceMetadataUrl?: URL }> {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "user-agent": "toolpost",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
    redirect: "manual",
    signal: AbortSignal.timeout(10_000),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

/** Trades the issuer's answer, which is the query of its redirect, for tokens. */
export async function finish(
  name: string,
  given: Options,
  env: Env,
  { server, verifier, redirectUri }: Authorization,
  answer: URLSearchParams,
): Promise<Tokens> {
  const options = filled(given, env);
  const code = answer.get("code");
  if (answer.get("error") === "access_denied") {
    throw new ApiError("forbidden", `Access to "${name}" was denied.`);
  }
  try {
    if (!code || answer.has("error")) throw new OAuthError(answer.get("error") ?? "no_code", "");
    const tokens = await exchangeAuthorization(server.url, {
      ...argumentsFor(options, server),
      authorizationCode: code,
      iss: answer.get("iss") ?? undefined,
      codeVerifier: verifier,
      redirectUri,
    });
    return tokensOf(tokens);
  } catch (error) {
    throw failure(name, error);
  }
}

/** New tokens, or nothing if the issuer will give no more. Throws if a later try may do better. */
export async function refresh(
  name: string,
  given: Options,
  env: Env,
  { refreshToken = "", server: known }: Partial<Tokens> & { server?: Server },
): Promise<Tokens | undefined> {
  const options = filled(given, env);
  if (!options.clientId && !known?.client) return undefined;
  try {
    const server = known ?? (await serverOf(options));
    const request = { ...argumentsFor(options, server), refreshToken };
    return tokensOf(await refreshAuthorization(server.url, request));
  } catch (error) {
    const code = error instanceof OAuthError ? error.code : "server_error";
    // A client that the Worker registered is replaced only by connecting again.
    if (endsGrant(code) || (!options.clientId && isAboutClient(code))) return undefined;
    throw failure(name, error);
  }
}

export async function revoke(
  given: Options,
  env: Env,
  { token, refreshToken, server: known }: Partial<Tokens> & { server?: Server },
): Promise<void> {
  const options = filled(given, env);
  if (!options.clientId && !known?.client) return;
  const server = known ?? (await serverOf(options));
  const oidc = await import("../../auth/issuer/oidc.ts");
  // The SDK drops this field from an OpenID configuration.
  const endpointIn = (metadata: unknown): string | undefined =>
    Object(metadata).revocation_endpoint;
  const issuer = server.metadata?.issuer;
  const endpoint =
    (options as OAuthOptions).revokeUrl ??
    endpointIn(server.metadata) ??
    endpointIn(issuer && (await oidc.discover(issuer).catch(() => {})));
  if (!endpoint) return;

  const client = argumentsFor(options, server).clientInformation;
  const methods = server.metadata?.token_endpoint_auth_methods_supported ?? [];
  const inForm = selectClientAuthMethod(client, methods) === "client_secret_post";
  // Not every issuer ends a refresh token's access tokens with it.
  for (const one of [refreshToken, token]) {
    if (one) await oidc.revoke(endpoint, client, { token: one, inForm });
  }
}

async function serverOf(options: Options): Promise<Server> {
  if (options.type === "mcp") {
    const found = await discoverOAuthServerInfo(options.url, { fetchFn: issuerFetch });
    const { authorizationServerUrl: url, authorizationServerMetadata: metadata } = found;
    return held({ url, metadata, resource: found.resourceMetadata?.resource }, options);
  }
  const { issuer, authorizeUrl, tokenUrl } = options;
  const url = (issuer ?? tokenUrl) as string;
  const metadata = tokenUrl
    ? ({
        issuer,
        authorization_endpoint: authorizeUrl,
        token_endpoint: tokenUrl,
        response_types_supported: ["code"],
      } as AuthorizationServerMetadata)
    : await discoverAuthorizationServerMetadata(url, { fetchFn: issuerFetch });
  if (!metadata) throw new Error("it publishes no metadata, so give authorizeUrl and tokenUrl");
  return { url, metadata };
}

/** Throws if an MCP server names another issuer than the one that the client is for. */
function held(server: Server, { issuer }: McpOAuthOptions): Server {
  if (!issuer || new URL(issuer).href === new URL(server.url).href) return server;
  throw new Error(`the server names ${server.url}, which is not the connection's issuer`);
}

function clientOf({
  clientId = "",
  clientSecret,
  clientAuth,
}: Options): OAuthClientInformationMixed {
  const method = clientSecret && clientAuth && `client_secret_${clientAuth}`;
  return { client_id: clientId, client_secret: clientSecret, token_endpoint_auth_method: method };
}

function argumentsFor(options: Options, { metadata, client, resource }: Server) {
  const clientInformation = client ?? clientOf(options);
  return { metadata, clientInformation, resource, fetchFn: fetchTokens };
}

/** Some issuers send `null` or "" for a field that they do not set, which the SDK would refuse or keep. */
async function fetchTokens(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await issuerFetch(url, init);
  if (!response.ok) return response;
  const fields = Object.entries(Object(await response.json()));
  return Response.json(Object.fromEntries(fields.filter(([, value]) => (value ?? "") !== "")));
}

function tokensOf({ access_token, refresh_token, expires_in }: OAuthTokens): Tokens {
  const expiresAt = expires_in ? Date.now() + expires_in * 1000 : undefined;
  return { token: TOKEN.parse(access_token), refreshToken: refresh_token, expiresAt };
}

function filled<T extends Options>(options: T, env: Env): T {
  const fill = (_placeholder: string, name: string): string => {
    const value = settingOf(env, name);
    if (!value)
      throw new ApiError("misconfigured", `A connection needs ${name}, which is not set.`);
    return value;
  };
  return JSON.parse(JSON.stringify(options), (_key, value) =>
    typeof value === "string" ? value.replace(PLACEHOLDER, fill) : value,
  );
}

/** An issuer's own text is left out, since it may quote a token or a secret. */
function failure(name: string, error: unknown): ApiError {
  const about = (problem: string, code = "upstream_error"): ApiError =>
    new ApiError(code, `The issuer behind "${name}" ${problem}.`);
  if (error instanceof IssuerMismatchError) {
    return about(
      "is not the one that answered",
      error.kind === "metadata" ? undefined : "forbidden",
    );
  }
  if (error instanceof OAuthError) {
    const code = error.code === "invalid_grant" ? "forbidden" : undefined;
    return about(`refused the request (${errorCodeOf(error.code)})`, code);
  }
  const isUnreadable = error instanceof SyntaxError || error instanceof $ZodError;
  return about(
    isUnreadable
      ? "gave an answer that cannot be read"
      : `cannot be used: ${messageOf(error).slice(0, 300).replace(/\.$/, "")}`,
  );
}
