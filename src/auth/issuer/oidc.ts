// The Worker as an OpenID Connect client, on oauth4webapi. It is loaded on first use.
import * as oauth from "oauth4webapi";
import { ApiError, messageOf } from "../../api/errors.ts";
import { endsGrant, errorCodeOf, issuerFetch } from "./fetch.ts";

const DEFAULT_SCOPES = ["profile", "email"];

/** `issuerFetch` demands HTTPS itself, but allows loopback, which the library would not. */
const REQUEST = {
  [oauth.allowInsecureRequests]: true,
  [oauth.customFetch]: issuerFetch as (url: string, init: object) => Promise<Response>,
};

export interface SignInOptions {
  clientId: string;
  clientSecret?: string;
  /** By default `profile` and `email`. `openid` is added, and `offline_access` if the issuer has it. */
  scopes?: readonly string[];
  /** Added to the authorization request, such as `{ audience }`. */
  params?: Record<string, string>;
}

type Client = SignInOptions & { issuer: string };

/** What must be kept in private while the person is at the issuer. */
export interface Checks {
  redirectUri: string;
  verifier: string;
  nonce: string;
}

export interface Tokens {
  accessToken: string;
  refreshToken?: string;
  /** The ID token's. A renewal need not come with one. */
  claims?: oauth.IDToken;
}

export async function discover(issuer: string): Promise<oauth.AuthorizationServer> {
  const url = new URL(issuer);
  return oauth.processDiscoveryResponse(url, await oauth.discoveryRequest(url, REQUEST));
}

/** Where to send the person, once a `state` has been added. */
export async function begin(
  { issuer, clientId, scopes = DEFAULT_SCOPES, params }: Client,
  redirectUri: string,
  prompt: "login" | "consent" | undefined,
): Promise<{ location: URL; checks: Checks }> {
  const server = await discover(issuer);
  // Discovery overlooks a slash, but the check of an access token does not, and its claims would be lost.
  if (server.issuer !== issuer) {
    const message = `The issuer calls itself ${server.issuer}, so auth.jwt.issuer must be exactly that.`;
    throw new ApiError("misconfigured", message);
  }
  const [verifier, nonce] = [oauth.generateRandomCodeVerifier(), oauth.generateRandomNonce()];
  const offline = server.scopes_supported?.includes("offline_access") ? ["offline_access"] : [];
  const location = new URL(server.authorization_endpoint as string);
  const query = {
    ...(prompt && { prompt }),
    ...params,
    response_type: "code",
    client_id: clientId,
    redirect_uri: redirectUri,
    scope: [...new Set(["openid", ...scopes, ...offline])].join(" "),
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    nonce,
  };
  for (const [name, value] of Object.entries(query)) location.searchParams.set(name, value);
  return { location, checks: { redirectUri, verifier, nonce } };
}

/** `answer` is the query of the issuer's redirect. Its `state` is what found the `checks`. */
export async function finish(
  options: Client,
  answer: URLSearchParams,
  { redirectUri, verifier, nonce }: Checks,
): Promise<Tokens> {
  const [server, client, auth] = await partiesOf(options);
  let valid: URLSearchParams;
  try {
    valid = oauth.validateAuthResponse(server, client, answer, oauth.skipStateCheck);
  } catch (error) {
    if (error instanceof oauth.AuthorizationResponseError) throw error;
    throw new ApiError("forbidden", `The answer is not from the issuer: ${messageOf(error)}.`);
  }
  const response = await oauth.authorizationCodeGrantRequest(
    ...([server, client, auth, valid, redirectUri, verifier, REQUEST] as const),
  );
  const rules = { expectedNonce: nonce, requireIdToken: true };
  return tokensOf(await oauth.processAuthorizationCodeResponse(server, client, response, rules));
}

/** Nothing if the issuer no longer vouches for the person. */
export async function refresh(options: Client, refreshToken: string): Promise<Tokens | undefined> {
  const [server, client, auth] = await partiesOf(options);
  const response = await oauth.refreshTokenGrantRequest(
    server,
    client,
    auth,
    refreshToken,
    REQUEST,
  );
  try {
    return tokensOf(await oauth.processRefreshTokenResponse(server, client, response));
  } catch (error) {
    if (error instanceof oauth.ResponseBodyError && endsGrant(error.error)) return undefined;
    throw error;
  }
}

/** Nothing if the issuer has no such endpoint, or the access token is for an API instead. */
export async function userInfo(
  options: Client,
  accessToken: string,
  subject: string,
): Promise<object | undefined> {
  const [server, client] = await partiesOf(options);
  if (!server.userinfo_endpoint) return undefined;
  const response = await oauth.userInfoRequest(server, client, accessToken, REQUEST);
  if (!response.ok) return void (await response.body?.cancel());
  return oauth.processUserInfoResponse(server, client, subject, response);
}

export async function revoke(
  endpoint: string,
  { client_id, client_secret }: { client_id: string; client_secret?: string },
  { token, inForm }: { token: string; inForm: boolean },
): Promise<void> {
  const server = { issuer: endpoint, revocation_endpoint: endpoint };
  const auth = authOf(client_secret, inForm);
  const response = await oauth.revocationRequest(server, { client_id }, auth, token, REQUEST);
  await oauth.processRevocationResponse(response);
}

/** What to tell the person. The issuer's own text is left out, since it may quote a token. */
export function explain(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const code =
    error instanceof oauth.WWWAuthenticateChallengeError
      ? "invalid_client"
      : (error instanceof oauth.AuthorizationResponseError ||
          error instanceof oauth.ResponseBodyError) &&
        errorCodeOf(error.error);
  if (code === "access_denied") return new ApiError("forbidden", "The sign-in was denied.");
  if (code === "invalid_grant") {
    return new ApiError("forbidden", "The issuer refused the code. It may have been used already.");
  }
  const problem = code ? `refused the request (${code})` : `cannot be used: ${messageOf(error)}`;
  return new ApiError("upstream_error", `The issuer ${problem}.`);
}

async function partiesOf({
  issuer,
  clientId,
  clientSecret,
}: Client): Promise<[oauth.AuthorizationServer, oauth.Client, oauth.ClientAuth]> {
  const server = await discover(issuer);
  // Some issuers do not decode the Basic header as they should, so the form is preferred.
  const inForm = !!server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
  return [server, { client_id: clientId }, authOf(clientSecret, inForm)];
}

function authOf(secret: string | undefined, inForm: boolean): oauth.ClientAuth {
  if (!secret) return oauth.None();
  return inForm ? oauth.ClientSecretPost(secret) : oauth.ClientSecretBasic(secret);
}

function tokensOf(response: oauth.TokenEndpointResponse): Tokens {
  const { access_token: accessToken, refresh_token: refreshToken } = response;
  return { accessToken, refreshToken, claims: oauth.getValidatedIdTokenClaims(response) };
}
