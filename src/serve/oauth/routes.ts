import { type Context, Hono } from "hono";
import { ApiError } from "../../api/errors.ts";
import { keyringOf, noKeyIsSet } from "../../auth/keys.ts";
import {
  AUTHORIZE_PATH,
  authorizationServer,
  issuersOf,
  issuesTokens,
  METADATA_PATH,
  REGISTER_PATH,
  resourcePath,
  TOKEN_PATH,
} from "../../auth/oauth.ts";
import { countRegistration } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Env } from "../../util/env.ts";
import { limitBody } from "../body.ts";
import { type Handler, unguarded } from "../gate.ts";
import { answerConsent } from "./consent.ts";
import { normalizeParams, readForm } from "./params.ts";

/** These routes are open to all, and a registration is stored. */
const MAX_BODY_BYTES = 16 * 1024;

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

  const metadata = unguarded(executor, (c) => {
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

  const endpoint = (handle: (c: Context, url: URL) => Promise<Response>): Handler =>
    unguarded(executor, async (c) => {
      const url = new URL(c.req.url);
      if (!issuesTokens(auth, url, c.env)) throw refusal(c.env);
      await limitBody(c, { ...limits, bodyBytes: MAX_BODY_BYTES });
      return handle(c, url);
    });

  const consent = endpoint(async (c, url) => {
    const server = await authorizationServer(url.origin, c.env, serviceNames);
    return answerConsent(c.req.raw, c.env, server.getOAuthApi(c.env));
  });

  const token = endpoint(async (c, url) => {
    const form = normalizeParams(await readForm(c.req.raw), c.req.header("authorization"));
    const request = new Request(c.req.raw, { body: form.toString() });
    return forward(c, url, request, serviceNames);
  });

  const register = endpoint(async (c, url) => {
    await countRegistration(c.req.raw, c.env);
    return forward(c, url);
  });

  return new Hono({ strict: false })
    .get(METADATA_PATH, metadata)
    .get(`${METADATA_PATH}/mcp`, metadata)
    .get(`${METADATA_PATH}/mcp/:service`, metadata)
    .get("/.well-known/oauth-authorization-server", endpoint(forward))
    .on(["GET", "POST"], AUTHORIZE_PATH, consent)
    .post(TOKEN_PATH, token)
    .post(REGISTER_PATH, register);
}

async function forward(
  c: Context,
  { origin }: URL,
  request = c.req.raw,
  services?: Iterable<string>,
): Promise<Response> {
  const server = await authorizationServer(origin, c.env, services);
  return server.fetch(request, c.env, c.executionCtx as ExecutionContext);
}
