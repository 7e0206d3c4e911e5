// The page at which a caller connects an account. Its link proves nothing: the browser must be
// signed in as that caller, or the form must come with its key.

import type { Context } from "hono";
import { html } from "hono/html";
import { ApiError, statusOf } from "../../api/errors.ts";
import { CONNECT_PATH } from "../../api/names.ts";
import { ConnectionTokens } from "../../api/requests.ts";
import type { Caller } from "../../auth/grants.ts";
import { keyringOf } from "../../auth/keys.ts";
import { CALLBACK_PATH, CLIENT_PATH, SIGN_IN_PATH } from "../../auth/oauth.ts";
import { countRequest } from "../../auth/rate-limits.ts";
import type { Executor } from "../../executor/executor.ts";
import { randomHex } from "../../util/hash.ts";
import {
  beginVisit,
  demandOwnPage,
  endVisit,
  noSuchVisit,
  readCookie,
  redirect,
  SESSION_COOKIE,
} from "./browser.ts";
import { keyField, page, showingProblems } from "./pages.ts";
import { readForm } from "./params.ts";

export function answerConnect(c: Context, executor: Executor): Promise<Response> {
  return showingProblems(c, failure(c.req.url), async () => {
    const name = c.req.param("name") as string;
    executor.connections.describe(name);
    const form = c.req.method === "POST" ? await readForm(c.req.raw) : undefined;
    if (form) demandOwnPage(c);
    const key = form?.get("key")?.trim();
    const caller = await visitorOf(c, executor, key);
    if (!caller) {
      const problem = key ? "That key is not valid." : form && "Say who you are first.";
      return connectPage(c, executor, { problem, status: problem ? 401 : 200 });
    }

    await countRequest(caller, c.req.raw, c.env);
    const who = { caller, env: c.env };
    const refusal = executor.connections.whyCannotConnect(caller, name, c.req.query("for"));
    if (refusal) {
      const problem = `You are signed in as ${caller.id}. ${refusal.message}`;
      return connectPage(c, executor, { problem, status: statusOf(refusal), isOther: true });
    }
    if (form) return connect(c, executor, caller, form);
    const waiting = await executor.connections.waiting(who, name);
    return connectPage(c, executor, { caller, waiting });
  });
}

/** Whoever the key names, or else the browser: by its sign-in, or by the user's own function. */
async function visitorOf(
  c: Context,
  { auth }: Executor,
  key?: string,
): Promise<Caller | undefined> {
  const headers = new Headers(c.req.raw.headers);
  const token = key || readCookie(c, SESSION_COOKIE);
  if (token && !/^[ -~]+$/.test(token)) return undefined;
  if (token) headers.set("authorization", `Bearer ${token}`);
  try {
    return await auth.identify(new Request(c.req.url, { headers }), c.env);
  } catch (error) {
    if (error instanceof ApiError && error.code === "unauthorized") return undefined;
    throw error;
  }
}

async function connect(
  c: Context,
  executor: Executor,
  caller: Caller,
  form: URLSearchParams,
): Promise<Response> {
  const { connections } = executor;
  const name = c.req.param("name") as string;
  const who = { caller, env: c.env };
  if (connections.describe(name).type === "token") {
    const tokens = ConnectionTokens.safeParse({ token: form.get("token") }).data;
    if (!tokens) throw new ApiError("invalid_request", "A token is one line of plain ASCII.");
    await connections.put(who, name, tokens);
    return connectedPage(c);
  }
  const state = randomHex(32);
  const { location, ticket } = await connections.begin(who, name, { ...addressesOf(c), state });
  beginVisit(c, state, ticket);
  return redirect(c, location);
}

/** Each connection has an address of its own, so that no issuer's code can be taken for another's. */
export function answerCallback(c: Context, { connections }: Executor): Promise<Response> {
  const name = c.req.param("name") as string;
  return showingProblems(c, failure(`${CONNECT_PATH}/${encodeURIComponent(name)}`), async () => {
    const answer = new URL(c.req.url).searchParams;
    const isKnown = await connections.finish(c.env, name, endVisit(c) ?? "", answer);
    if (!isKnown) throw noSuchVisit();
    return connectedPage(c);
  });
}

/** For an MCP server's issuer that takes such a document in place of a registration. */
export async function answerClientMetadata(c: Context, executor: Executor): Promise<Response> {
  const { redirectUri, clientMetadataUrl } = addressesOf(c);
  const metadata = await executor.connections.clientMetadata(
    c.req.param("name") as string,
    redirectUri,
  );
  return c.json({ ...metadata, client_id: clientMetadataUrl, token_endpoint_auth_method: "none" });
}

function addressesOf(c: Context): { redirectUri: string; clientMetadataUrl?: string } {
  const { origin, protocol } = new URL(c.req.url);
  const name = c.req.param("name");
  return {
    redirectUri: `${origin}${CALLBACK_PATH}/${name}`,
    clientMetadataUrl: protocol === "https:" ? `${origin}${CLIENT_PATH}/${name}` : undefined,
  };
}

function failure(back: string): Parameters<typeof showingProblems>[1] {
  const advice =
    "An account that was connected before still is, and any call that was waiting still waits.";
  return { title: "The account could not be connected", advice, back };
}

interface Shown {
  caller?: Caller;
  waiting?: string[];
  problem?: string;
  status?: number;
  /** The browser is signed in, but not as someone who can use this link. */
  isOther?: boolean;
}

function connectPage(c: Context, { auth, connections }: Executor, shown: Shown): Promise<Response> {
  const { caller, waiting = [], problem, status, isOther } = shown;
  const { name, type, description, shared } = connections.describe(c.req.param("name") as string);
  const signIn = caller ? undefined : auth.signIn?.(c.env);
  const query = new URLSearchParams({ next: c.req.url, ...(isOther && { again: "" }) });
  const counts = Map.groupBy(waiting, (tool) => tool);

  const form = html`<form method="post">
${!caller && keyField("Your API key for this Worker")}
${type === "token" && html`<label for="token">Your token for ${name}</label><input id="token" name="token" type="password" autocomplete="off" required>`}
<button value="approve" class="wide">${type === "token" ? "Connect" : `Continue to ${name}`}</button>
</form>`;
  const body = html`<h1>Connect ${name}</h1>
<p>${shared ? "Tools here will use this account for every caller." : "Tools here will use this account for your calls alone."} ${description}</p>
${
  caller &&
  html`<dl>
<dt>You are signed in as</dt><dd>${caller.id}</dd>
${counts.size > 0 && html`<dt>These calls wait for it, and will then go on</dt>`}
${Array.from(counts, ([tool, { length }]) => html`<dd>${tool}${length > 1 && ` (${length} calls)`}</dd>`)}
</dl>`
}
${problem && html`<p role="alert">${problem}</p>`}
${signIn && html`<a class="button" href="${SIGN_IN_PATH}?${query}">Sign in with ${signIn.host}</a>`}
${(caller || !signIn || keyringOf(c.env).size > 0) && form}`;
  return page(c, `Connect ${name}`, body, status);
}

function connectedPage(c: Context): Promise<Response> {
  const title = `${c.req.param("name")} is connected`;
  const body = html`<h1>${title}</h1>
<p>Any call that was waiting for it has gone on. You can close this page.</p>`;
  return page(c, title, body);
}
