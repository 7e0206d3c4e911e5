// Without `refresh`, nobody can be asked whether the caller of a JWT or of the user's function is
// still there. Each of its requests then vouches for its work, for a while.

import type { Caller } from "./grants.ts";

const TRUST_MS = 60 * 60 * 1000;

/** What one request has shown: that its caller has these grants, until then. */
export interface Trust {
  grants: readonly string[];
  until: number;
}

/** Beside the callers and not on them, since a caller is stored and shown to the user's code. */
const trusts = new WeakMap<Caller, Trust>();

/** For a caller that a request has just named. `expiresAt` is its token's. */
export function vouchFor(caller: Caller, expiresAt = 0): void {
  trusts.set(caller, { grants: caller.grants, until: Math.max(expiresAt, trustAfter(Date.now())) });
}

/** Nothing for a caller that can be checked again at any time. */
export function trustOf(caller: Caller): Trust | undefined {
  return trusts.get(caller);
}

export function trustAfter(requestedAt: number): number {
  return requestedAt + TRUST_MS;
}
