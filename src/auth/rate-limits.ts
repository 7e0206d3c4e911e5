// Cloudflare's rate limiting bindings. Each is optional, and does not tell its period, so the waits
// are the periods in wrangler.toml.
import { expandIPv6 } from "hono/utils/ipaddr";
import { ApiError } from "../api/errors.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { digestOf } from "../util/hash.ts";
import type { Caller } from "./grants.ts";

/** Counts a request of a known caller. Without the binding there is nothing to wait for. */
export function countRequest(
  { id, source }: Caller,
  request: Request,
  env: Env,
): Promise<void> | undefined {
  const limiter = bindingOf<RateLimit>(env, "RATE_LIMIT");
  if (!limiter) return undefined;
  // A key and its OAuth tokens count apart, so that a connected app cannot lock its user out.
  const key = `${source} ${source === "none" ? addressOf(request) : id}`;
  return count(limiter, key, "requests", 10);
}

/** Called after a key has been found wrong, so that others' failures never stop a valid one. */
export function countFailure(request: Request, env: Env): Promise<void> {
  return countByAddress(request, env, "failed sign-ins");
}

/** By its whole address, so that neither a busy sender nor a stranger can crowd out a call's result. */
export async function countCallback(address: object, env: Env): Promise<void> {
  const limiter = bindingOf<RateLimit>(env, "RATE_LIMIT");
  if (limiter) await count(limiter, `callback ${digestOf(address)}`, "callbacks", 10);
}

export function countWrongAddress(request: Request, env: Env): Promise<void> {
  return countByAddress(request, env, "wrong callback addresses");
}

export function countRegistration(request: Request, env: Env): Promise<void> {
  return countByAddress(request, env, "client registrations");
}

export function countSignIn(request: Request, env: Env): Promise<void> {
  return countByAddress(request, env, "sign-ins");
}

async function countByAddress(request: Request, env: Env, what: string): Promise<void> {
  const limiter = bindingOf<RateLimit>(env, "SIGN_IN_LIMIT");
  if (limiter) await count(limiter, `${what} ${addressOf(request)}`, what, 60);
}

async function count(limiter: RateLimit, key: string, what: string, wait: number): Promise<void> {
  if ((await limiter.limit({ key })).success) return;
  const message = `Too many ${what}. Try again in ${wait} seconds.`;
  throw new ApiError("rate_limited", message, { retryAfter: String(wait) });
}

/** An IPv6 client can pick any address of its /64, so that network counts as one. */
function addressOf(request: Request): string {
  const address = request.headers.get("cf-connecting-ip") ?? "";
  if (!address.includes(":") || address.includes(".")) return address;
  return expandIPv6(address).split(":", 4).join(":");
}
