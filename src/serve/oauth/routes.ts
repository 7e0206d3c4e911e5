import type { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { type Context, Hono } from "hono";
import { ApiError } from "../../api/errors.ts";
import { resourcePath } from "../../api/names.ts";
import { keyringOf, noKeyIsSet } from "../../auth/keys.ts";
import {
  AUTHORIZE_PATH,
  authorizationServer,
  issuersOf,
  issuesTokens,
  METADATA_PATH,
  REGISTER_PATH,
  TOKEN_PATH,
} from "../../auth/oauth.ts";
import { countRegistration } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Env } from "../../util/env.ts";
import { limitBody } from "../body.ts";
import { type Handler, published, unguarded } from "../gate.ts";
import { answerConsent } from "./consent.ts";
import { registrationRequest, tokenRequest } from "./params.ts";

/** These routes are open to all, and a registration is stored. */
const MAX_BODY_BYTES = 16 * 1024;
const SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server";

type Server = OAuthAuthorizationServer<Env>;

/**
 * OAuth for MCP clients that cannot send a key. Mount it and the MCP routes at the root.
 *
 * @example app.route("/", oauthRoutes(executor))
 */
export function oauthRoutes(executor: Executor): Hono {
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
    return authorizationServer(url.origin, auth.keys, c.env, services);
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

  const consent = endpoint((c, server) =>
    answerConsent(c.req.raw, { env: c.env, oauth: server.getOAuthApi(c.env), executor }),
  );

  const token = endpoint(async (c, server) =>
    forward(c, server, await tokenRequest(c.req.raw, server.getOAuthApi(c.env))),
  );

  const register = endpoint(async (c, server) => {
    await countRegistration(c.req.raw, c.env);
    return forward(c, server, await registrationRequest(c.req.raw));
  });

  // Clients look for each document under the MCP route's path too.
  const under = (path: string): string[] => [path, `${path}/mcp`, `${path}/mcp/:service`];
  return new Hono({ strict: false })
    .on(["GET", "OPTIONS"], under(METADATA_PATH), resourceMetadata)
    .on(["GET", "OPTIONS"], under(SERVER_METADATA_PATH), serverMetadata)
    .on(["GET", "POST"], AUTHORIZE_PATH, consent)
    .post(TOKEN_PATH, token)
    .post(REGISTER_PATH, register);
}

function forward(c: Context, server: Server, request: Request): Promise<Response> {
  return server.fetch(request, c.env, c.executionCtx as ExecutionContext);
}
