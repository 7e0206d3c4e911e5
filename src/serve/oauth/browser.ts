// What the pages keep in a browser. No route of the API reads a cookie.

import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { ApiError } from "../../api/errors.ts";
import { sha256 } from "../../util/hash.ts";

/** It holds the ticket of a person's sign-in, until the browser closes. */
export const SESSION_COOKIE = "toolpost-session";

const VISIT_SECONDS = 600;

/** Under the prefix, no other host can set the cookie. It needs HTTPS, which loopback lacks. */
function rulesFor(c: Context) {
  const prefix = c.req.url.startsWith("https:") ? ("host" as const) : undefined;
  return { prefix, path: "/", httpOnly: true, sameSite: "Lax" as const };
}

export function readCookie(c: Context, name: string): string | undefined {
  return getCookie(c, name, rulesFor(c).prefix);
}

export function writeCookie(c: Context, name: string, value: string, maxAge?: number): void {
  setCookie(c, name, value, { ...rulesFor(c), maxAge });
}

export function dropCookie(c: Context, name: string): void {
  deleteCookie(c, name, rulesFor(c));
}

/** Ties a visit to an issuer to this browser. Each has a cookie of its own, so tabs do not clash. */
export function beginVisit(c: Context, state: string, value: string): void {
  writeCookie(c, visitCookie(state), value, VISIT_SECONDS);
}

/** What this browser kept for the `state` that the issuer has sent back. It is given once. */
export function endVisit(c: Context): string | undefined {
  const name = visitCookie(c.req.query("state") ?? "");
  const value = readCookie(c, name);
  if (value) dropCookie(c, name);
  return value;
}

function visitCookie(state: string): string {
  return `toolpost-visit-${sha256(state).slice(0, 32)}`;
}

export function noSuchVisit(): ApiError {
  const message =
    "This answer was used already, is over ten minutes old, or was asked for in another browser.";
  return new ApiError("invalid_request", message);
}

/** A form may act on a cookie or on the issuer's memory, so no other site may send it. */
export function demandOwnPage(c: Context): void {
  const origin = c.req.header("origin");
  if (origin === undefined || origin === new URL(c.req.url).origin) return;
  throw new ApiError("forbidden", "This form can be sent only from its own page.");
}

/** With the cookies that were set on `c`. */
export function redirect(c: Context, location: string, headers = new Headers()): Response {
  headers.set("location", location);
  headers.set("cache-control", "no-store");
  return c.newResponse(null, { status: 302, headers });
}
