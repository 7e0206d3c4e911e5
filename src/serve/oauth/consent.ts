// The consent page keeps no state: the form posts to the URL that showed it. So a visit writes
// nothing. With a key, the answer comes at once. A person is sent to the issuer first, each time.
import type { AuthRequest, OAuthHelpers } from "@cloudflare/workers-oauth-provider";
import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import { type Caller, viaOAuth } from "../../auth/grants.ts";
import type { Checks } from "../../auth/issuer/oidc.ts";
import type { SignIn } from "../../auth/issuer/sign-in.ts";
import { keyringOf } from "../../auth/keys.ts";
import { CALLBACK_PATH, type Granter, loadLibrary, oauthUser } from "../../auth/oauth.ts";
import { countFailure, countSignIn } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import { sha256 } from "../../util/hash.ts";
import { demandOwnPage, noSuchVisit, redirect } from "./browser.ts";
import { consentPage, showingProblems } from "./pages.ts";
import { normalizeParams, readForm } from "./params.ts";

/** Schemes that a browser handles itself, or that open a web address, and so lead to no app. */
const NOT_AN_APP = /^(about|filesystem|s?ftps?|intent|jar|view-source|wss?):|^[^/]+[:-]https?:/i;

const FAILURE = {
  title: "The app cannot be connected",
  advice: "Nothing was granted. Go back to the app to start again.",
};

interface Consent {
  oauth: OAuthHelpers;
  executor: Executor;
}

export function answerConsent(c: Context, consent: Consent): Promise<Response> {
  return showingProblems(c, FAILURE, async () => {
    const { AuthorizationError, CimdFetchError } = await loadLibrary();
    try {
      const asked = await readRequest(c.req.raw, consent.oauth);
      return await (c.req.method === "POST" ? decide : ask)(c, consent, asked);
    } catch (error) {
      // Shown, not sent back: anyone can register a redirect target, so none is followed unasked.
      if (error instanceof AuthorizationError) {
        throw new ApiError("invalid_request", error.description);
      }
      if (!(error instanceof CimdFetchError)) throw error;
      throw new ApiError("invalid_request", "The app could not be verified.");
    }
  });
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

async function ask(
  c: Context,
  { oauth, executor }: Consent,
  asked: AuthRequest,
  again?: { problem: string; status: number },
): Promise<Response> {
  const issuer = executor.auth.signIn?.(c.env)?.host;
  const ways = { issuer, takesKeys: keyringOf(c.env).size > 0 };
  return consentPage(c, await oauth.describeConsent(asked), asked, { ...ways, ...again });
}

async function decide(c: Context, consent: Consent, asked: AuthRequest): Promise<Response> {
  const { oauth, executor } = consent;
  demandOwnPage(c);
  const form = await readForm(c.req.raw);
  if (form.get("decision") === "deny") {
    const { authorizationErrorRedirect } = await loadLibrary();
    return redirect(c, authorizationErrorRedirect(asked, "access_denied"));
  }
  const signIn = executor.auth.signIn?.(c.env);
  if (signIn && !form.has("key")) return sendToIssuer(c, oauth, signIn, asked);

  const value = form.get("key")?.trim() ?? "";
  const keyHash = sha256(value);
  const key = await executor.auth.keys.callerOf(value, c.env);
  if (!key) {
    await countFailure(c.req.raw, c.env);
    return ask(c, consent, asked, { problem: "That key is not valid.", status: 401 });
  }
  if (!mayUse(key, executor, asked)) {
    const problem = "That key may call no tool here, so the app could do nothing with it.";
    return ask(c, consent, asked, { problem, status: 403 });
  }
  return redirect(c, await grant(oauth, asked, key, { keyId: key.id, keyHash }));
}

async function sendToIssuer(
  c: Context,
  oauth: OAuthHelpers,
  signIn: SignIn,
  asked: AuthRequest,
): Promise<Response> {
  // Anyone can get this far, and the request is stored.
  await countSignIn(c.req.raw, c.env);
  // OpenID Connect gives a refresh token only with this prompt.
  const callback = new URL(CALLBACK_PATH, c.req.url).href;
  const { location, checks } = await signIn.begin(callback, "consent");
  const { state, headers } = await oauth.beginUpstream(asked, { data: checks });
  location.searchParams.set("state", state);
  return redirect(c, location.href, headers);
}

/** The person is back from the issuer. */
export function finishConsent(c: Context, consent: Consent, signIn: SignIn): Promise<Response> {
  const { oauth, executor } = consent;
  return showingProblems(c, FAILURE, async () => {
    const { AuthorizationError } = await loadLibrary();
    const visit = await oauth.finishUpstream<Checks>(c.req.raw).catch((error) => {
      throw error instanceof AuthorizationError ? noSuchVisit() : error;
    });
    const { request: asked, data: checks, headers } = visit;
    const answer = new URL(c.req.url).searchParams;
    const { caller, ...granter } = await signIn.finish("app", answer, checks, (person) => {
      if (mayUse(person, executor, asked)) return;
      const message = `You may call no tool here as ${person.id}, so the app could do nothing. To use another account, first sign out at ${signIn.host}.`;
      throw new ApiError("forbidden", message);
    });
    return redirect(c, await grant(oauth, asked, caller, granter), headers);
  });
}

/** Gives the address at which the app gets its code. */
async function grant(
  oauth: OAuthHelpers,
  asked: AuthRequest,
  { id }: Caller,
  props: Granter,
): Promise<string> {
  const { redirectTo } = await oauth.completeAuthorization({
    request: asked,
    userId: oauthUser(id),
    scope: asked.scope,
    metadata: {},
    props,
    // A hosted client has one ID for all its users, and several of them may share a key.
    revokeExistingGrants: false,
  });
  return redirectTo;
}

/** Whether the MCP route that was asked for serves this caller's token anything. */
function mayUse(caller: Caller, executor: Executor, { resource }: AuthRequest): boolean {
  const service = new URL(String(resource)).pathname.split("/")[2];
  const view = executor.served(service).view(viaOAuth(caller));
  const { tools, prompts, resources, resourceTemplates } = view;
  return [tools, prompts, resources, resourceTemplates].some(({ length }) => length > 0);
}
