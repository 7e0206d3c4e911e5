// The consent page keeps no cookie and no state: the form posts to the URL that showed it, with the
// key. So a forged request has no credential to borrow, and a visit writes nothing.
import type { AuthRequest, OAuthHelpers } from "@cloudflare/workers-oauth-provider";
import { ApiError, statusOf } from "../../api/errors.ts";
import { type Caller, viaOAuth } from "../../auth/grants.ts";
import { loadLibrary, oauthUser, type SignIn } from "../../auth/oauth.ts";
import { countFailure } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Env } from "../../util/env.ts";
import { sha256 } from "../../util/hash.ts";
import { consentPage, problemPage } from "./pages.ts";
import { normalizeParams, readForm } from "./params.ts";

/** Schemes that a browser handles itself, or that open a web address, and so lead to no app. */
const NOT_AN_APP = /^(about|filesystem|s?ftps?|intent|jar|view-source|wss?):|^[^/]+[:-]https?:/i;

interface Consent {
  env: Env;
  oauth: OAuthHelpers;
  executor: Executor;
}

export async function answerConsent(request: Request, consent: Consent): Promise<Response> {
  const { oauth } = consent;
  const { AuthorizationError, CimdFetchError } = await loadLibrary();
  try {
    const asked = await readRequest(request, oauth);
    if (request.method === "POST") return await decide(request, consent, asked);
    return consentPage(await oauth.describeConsent(asked), asked);
  } catch (error) {
    // Shown, not sent back: anyone can register a redirect target, so none is followed unasked.
    if (error instanceof AuthorizationError) return problemPage(error.description, 400);
    if (error instanceof CimdFetchError) return problemPage("The app could not be verified.", 400);
    if (!(error instanceof ApiError)) throw error;
    const page = await problemPage(error.message, statusOf(error));
    if (error.details?.retryAfter) page.headers.set("retry-after", error.details.retryAfter);
    return page;
  }
}

async function readRequest(request: Request, oauth: OAuthHelpers): Promise<AuthRequest> {
  const url = new URL(request.url);
  normalizeParams(url.searchParams);
  const asked = await oauth.parseAuthRequest(new Request(url));
  if (NOT_AN_APP.test(asked.redirectUri.trim())) {
    const message = "The redirect URI must be HTTPS, HTTP on loopback, or an app's own scheme.";
    throw new ApiError("invalid_request", message);
  }
  // Any installed program can claim a scheme or a port. Without the verifier, a code is no use.
  if (!asked.codeChallenge) throw new ApiError("invalid_request", "The app must use PKCE.");
  return asked;
}

async function decide(
  request: Request,
  { env, oauth, executor }: Consent,
  asked: AuthRequest,
): Promise<Response> {
  const origin = request.headers.get("origin");
  if (origin !== null && origin !== new URL(request.url).origin) {
    throw new ApiError("forbidden", "This form can be sent only from its own page.");
  }
  const form = await readForm(request);
  if (form.get("decision") === "deny") {
    const { authorizationErrorRedirect } = await loadLibrary();
    return redirect(authorizationErrorRedirect(asked, "access_denied"));
  }

  const askAgain = async (problem: string, status: number): Promise<Response> =>
    consentPage(await oauth.describeConsent(asked), asked, { problem, status });
  const value = form.get("key")?.trim() ?? "";
  const keyHash = sha256(value);
  const key = await executor.auth.keys.callerOf(value, env);
  if (!key) {
    await countFailure(request, env);
    return askAgain("That key is not valid.", 401);
  }
  if (!mayUse(viaOAuth(key, keyHash), executor, String(asked.resource))) {
    return askAgain("That key may call no tool here, so the app could do nothing with it.", 403);
  }
  const { redirectTo } = await oauth.completeAuthorization({
    request: asked,
    userId: oauthUser(key.id),
    scope: asked.scope,
    metadata: {},
    props: { keyId: key.id, keyHash } satisfies SignIn,
    // A hosted client has one ID for all its users, and several of them may share a key.
    revokeExistingGrants: false,
  });
  return redirect(redirectTo);
}

/** Whether the MCP route at `resource` serves this caller anything. */
function mayUse(caller: Caller, executor: Executor, resource: string): boolean {
  const service = new URL(resource).pathname.split("/")[2];
  const { tools, prompts, resources, resourceTemplates } = executor.served(service).view(caller);
  return [tools, prompts, resources, resourceTemplates].some(({ length }) => length > 0);
}

function redirect(location: string): Response {
  return new Response(null, { status: 302, headers: { location, "cache-control": "no-store" } });
}
