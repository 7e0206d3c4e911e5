// Many Workers have OAuth routes of their own, so Toolpost takes only those that it has a use for.

import { CONNECT_PATH } from "../../api/names.ts";
import {
  AUTHORIZE_PATH,
  CALLBACK_PATH,
  CLIENT_PATH,
  METADATA_PATH,
  REGISTER_PATH,
  SERVER_METADATA_PATH,
  SESSION_PATH,
  SIGN_IN_PATH,
  TOKEN_PATH,
} from "../../auth/oauth.ts";
import type { Executor } from "../../executor/executor.ts";
import { bindingOf, type Env } from "../../util/env.ts";

/** By a connection's type. Each is followed by the connection's name. */
const CONNECTION_PATHS = {
  token: [CONNECT_PATH],
  oauth: [CONNECT_PATH, CALLBACK_PATH],
  mcp: [CONNECT_PATH, CALLBACK_PATH, CLIENT_PATH],
};

/** Whether `path` is among OAuth's, but no feature that is configured answers there. */
export function isUnusedOAuthPath(
  { auth, connections }: Executor,
  path: string,
  env: Env,
): boolean {
  const isServer = auth.other !== "none" && bindingOf(env, "OAUTH_KV") !== undefined;
  if (path.startsWith(METADATA_PATH)) return !isServer && !auth.issuer;
  if (path.startsWith(SERVER_METADATA_PATH)) return !isServer;
  if ([AUTHORIZE_PATH, TOKEN_PATH, REGISTER_PATH].includes(path)) return !isServer;
  if ([SIGN_IN_PATH, SESSION_PATH, CALLBACK_PATH].includes(path)) return !maySignIn(auth, env);

  if (!path.startsWith("/oauth/")) return false;
  const name = path.slice(path.lastIndexOf("/") + 1);
  const type = connections.typeOf(name);
  return !type || !CONNECTION_PATHS[type].some((prefix) => path === `${prefix}/${name}`);
}

function maySignIn(auth: Executor["auth"], env: Env): boolean {
  try {
    return auth.signIn?.(env) !== undefined;
  } catch {
    // The route says what is wrong with the options.
    return true;
  }
}
