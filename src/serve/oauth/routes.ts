import type { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { type Context, Hono } from "hono";
import { ApiError } from "../../api/errors.ts";
import { CONNECT_PATH, resourcePath } from "../../api/names.ts";
import type { SignIn } from "../../auth/issuer/sign-in.ts";
import { keyringOf, noKeyIsSet } from "../../auth/keys.ts";
import {
  AUTHORIZE_PATH,
  authorizationServer,
  CALLBACK_PATH,
  CLIENT_PATH,
  issuersOf,
  issuesTokens,
  METADATA_PATH,
  REGISTER_PATH,
  SERVER_METADATA_PATH,
  SESSION_PATH,
  SIGN_IN_PATH,
  TOKEN_PATH,
} from "../../auth/oauth.ts";
import { countRegistration } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Env } from "../../util/env.ts";
import { isSecure } from "../../util/urls.ts";
import { limitBody } from "../body.ts";
import { type Handler, published, unguarded } from "../gate.ts";
import { registrationRequest, tokenRequest } from "./params.ts";
import { isUnusedOAuthPath } from "./paths.ts";

/** These routes are open to all, and a registration is stored. */
const MAX_BODY_BYTES = 16 * 1024;
/** Room for the longest token and a key, each escaped. */
const MAX_PAGE_BODY_BYTES = 64 * 1024;

type Server = OAuthAuthorizationServer<Env>;

const consentPages = () => import("./consent.ts");
const signInPages = () => import("./sign-in.ts");
const connectPages = () => import("./connect.ts");

/**
 * OAuth for MCP clients that cannot send a key, and the pages at which people sign in and connect
 * their accounts. Mount it and the MCP routes at the root. The paths of a feature that is not
 * configured are left to your own routes.
 *
 * @example app.route("/", oauthRoutes(executor))
 */
export function oauthRoutes(executor: Executor): Hono {
  const app = new Hono({ strict: false });
  for (const { method, path, handler } of everyOAuthRoute(executor).routes) {
    app.on(method, path, (c, next) =>
      isUnusedOAuthPath(executor, c.req.path, c.env as Env) ? next() : handler(c, next),
    );
  }
  return app;
}

/** For a Worker that is Toolpost's alone. There a feature that is off says how to switch it on. */
export function everyOAuthRoute(executor: Executor): Hono {
  const { auth, serviceNames, limits } = executor;

  const refusal = (env: Env): ApiError =>
    !auth.other && keyringOf(env).size === 0
      ? noKeyIsSet()
      : new ApiError("not_found", "OAuth is off. It needs HTTPS, a key and the OAUTH_KV binding.");

  const resourceMetadata = published((c) => {
    const url = new URL(c.req.url);
    const issuers = issuersOf(auth, url, c.env);
    if (issuers.length === 0) throw refusal(c.env);
    // Any well-formed name is answered, so that the client reaches a page that can explain.
    const path = resourcePath(c.req.path.slice(METADATA_PATH.length) || "/mcp");
    if (!path) throw new ApiError("not_found", "There is no such resource.");
    return Response.json({
      resource: url.origin + path,
      authorization_servers: issuers,
      bearer_methods_supported: ["header"],
    });
  });

  /** Throws unless the Worker signs users in. */
  function serverFor(c: Context, services?: Iterable<string>): Promise<Server> {
    const url = new URL(c.req.url);
    if (!issuesTokens(auth, url, c.env)) throw refusal(c.env);
    return authorizationServer(url.origin, auth, c.env, services);
  }

  // Made without the services, whose names it would list.
  const serverMetadata = published(async (c) =>
    forward(c, await serverFor(c), new Request(new URL(SERVER_METADATA_PATH, c.req.url))),
  );

  const endpoint = (handle: (c: Context, server: Server) => Promise<Response>): Handler =>
    unguarded(executor, async (c) => {
      const server = await serverFor(c, serviceNames);
      await limitBody(c, { ...limits, bodyBytes: MAX_BODY_BYTES });
      return handle(c, server);
    });

  const consent = endpoint(async (c, server) =>
    (await consentPages()).answerConsent(c, { oauth: server.getOAuthApi(c.env), executor }),
  );

  const token = endpoint(async (c, server) =>
    forward(c, server, await tokenRequest(c.req.raw, server.getOAuthApi(c.env))),
  );

  const register = endpoint(async (c, server) => {
    await countRegistration(c.req.raw, c.env);
    return forward(c, server, await registrationRequest(c.req.raw));
  });

  /** These need no OAuth store. */
  const page = (handle: (c: Context) => Promise<Response>): Handler =>
    unguarded(executor, async (c) => {
      if (!isSecure(new URL(c.req.url))) throw new ApiError("not_found", "This page needs HTTPS.");
      await limitBody(c, { ...limits, bodyBytes: MAX_PAGE_BODY_BYTES });
      return handle(c);
    });

  function signInFor(c: Context): SignIn {
    const signIn = auth.signIn?.(c.env);
    if (signIn) return signIn;
    throw new ApiError("not_found", "Sign-in is off. It needs the option auth.jwt.signIn.");
  }

  const signIn = page(async (c) => (await signInPages()).beginSignIn(c, signInFor(c)));
  const session = page(async (c) => (await signInPages()).answerSession(c, signInFor(c)));

  // The issuer knows one address, for browsers and for apps' consent.
  const signedIn = page(async (c) => {
    const { finishSignIn, isBrowsersOwn } = await signInPages();
    if (isBrowsersOwn(c) || !issuesTokens(auth, new URL(c.req.url), c.env)) {
      return finishSignIn(c, signInFor(c));
    }
    const oauth = (await serverFor(c, serviceNames)).getOAuthApi(c.env);
    return (await consentPages()).finishConsent(c, { oauth, executor }, signInFor(c));
  });

  const connect = page(async (c) => (await connectPages()).answerConnect(c, executor));
  const connected = page(async (c) => (await connectPages()).answerCallback(c, executor));
  const client = page(async (c) => (await connectPages()).answerClientMetadata(c, executor));

  // Clients look for each document under the MCP route's path too.
  const under = (path: string): string[] => [path, `${path}/mcp`, `${path}/mcp/:service`];
  return new Hono({ strict: false })
    .on(["GET", "OPTIONS"], under(METADATA_PATH), resourceMetadata)
    .on(["GET", "OPTIONS"], under(SERVER_METADATA_PATH), serverMetadata)
    .on(["GET", "POST"], AUTHORIZE_PATH, consent)
    .post(TOKEN_PATH, token)
    .post(REGISTER_PATH, register)
    .get(SIGN_IN_PATH, signIn)
    .get(CALLBACK_PATH, signedIn)
    .on(["POST", "DELETE"], SESSION_PATH, session)
    .on(["GET", "POST"], `${CONNECT_PATH}/:name`, connect)
    .get(`${CALLBACK_PATH}/:name`, connected)
    .get(`${CLIENT_PATH}/:name`, client);
}

function forward(c: Context, server: Server, request: Request): Promise<Response> {
  return server.fetch(request, c.env, c.executionCtx as ExecutionContext);
}
