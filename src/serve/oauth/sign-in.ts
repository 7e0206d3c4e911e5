// Signing a browser in at the issuer, for the console and the connect page.

import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Checks } from "../../auth/issuer/oidc.ts";
import type { SignIn } from "../../auth/issuer/sign-in.ts";
import { CALLBACK_PATH, SIGN_IN_PATH } from "../../auth/oauth.ts";
import { randomHex } from "../../util/hash.ts";
import { parseOr } from "../../util/json.ts";
import {
  beginVisit,
  dropCookie,
  endVisit,
  noSuchVisit,
  readCookie,
  redirect,
  SESSION_COOKIE,
  writeCookie,
} from "./browser.ts";
import { showingProblems } from "./pages.ts";

const TITLE = "You could not be signed in";

/** No `state` of the OAuth library has a dot. */
const STATE_PREFIX = "browser.";

/** It goes into a cookie, which holds 4 KB. */
const MAX_NEXT_CHARS = 800;

interface Visit {
  checks: Checks;
  next: string;
}

/** `?next=` is the page to come back to, and `?again` has the issuer ask who is there. */
export function beginSignIn(c: Context, signIn: SignIn): Promise<Response> {
  const { origin } = new URL(c.req.url);
  const asked = URL.parse(c.req.query("next") ?? "/", origin);
  const isOurs = asked?.origin === origin && asked.href.length <= MAX_NEXT_CHARS;
  const next = isOurs ? asked.href : `${origin}/`;
  return showingProblems(c, { title: TITLE, back: next }, async () => {
    const prompt = c.req.query("again") === undefined ? undefined : "login";
    const { location, checks } = await signIn.begin(origin + CALLBACK_PATH, prompt);
    const state = STATE_PREFIX + randomHex(32);
    location.searchParams.set("state", state);
    beginVisit(c, state, JSON.stringify({ checks, next } satisfies Visit));
    return redirect(c, location.href);
  });
}

/** Whether the issuer's answer is to `beginSignIn`, and not to an app's consent. */
export function isBrowsersOwn(c: Context): boolean {
  return c.req.query("state")?.startsWith(STATE_PREFIX) ?? false;
}

export function finishSignIn(c: Context, signIn: SignIn): Promise<Response> {
  const { checks, next = "/" } = Object(parseOr(endVisit(c) ?? "", {})) as Partial<Visit>;
  // The issuer remembers who was there, and would send back the very account that was refused.
  const back = `${SIGN_IN_PATH}?${new URLSearchParams({ next, again: "" })}`;
  return showingProblems(c, { title: TITLE, back }, async () => {
    if (!checks) throw noSuchVisit();
    const { ticket } = await signIn.finish("browser", new URL(c.req.url).searchParams, checks);
    // A console that is still open must not go on as whoever was here before.
    await signIn.signOut(readCookie(c, SESSION_COOKIE) ?? "");
    writeCookie(c, SESSION_COOKIE, ticket);
    return redirect(c, next);
  });
}

/** POST hands the console its ticket, which it then sends as a key. DELETE signs the browser out. */
export async function answerSession(c: Context, signIn: SignIn): Promise<Response> {
  if (c.req.header("origin") !== new URL(c.req.url).origin) {
    throw new ApiError("forbidden", "Only the Worker's own pages may ask this.");
  }
  const ticket = readCookie(c, SESSION_COOKIE) ?? "";
  c.header("cache-control", "no-store");
  if (c.req.method === "POST") {
    return c.json({ key: (await signIn.callerInBrowser(ticket)) && ticket });
  }
  await signIn.signOut(ticket);
  dropCookie(c, SESSION_COOKIE);
  return c.body(null, 204);
}
