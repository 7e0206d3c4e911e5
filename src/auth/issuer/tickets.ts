// A ticket is a secret that a browser or an app holds. It names an entry in its owner's Durable
// Object, which only that secret decrypts. So signing in needs no key of the Worker's own.

import type { JWTPayload } from "jose";
import type { Env } from "../../util/env.ts";

/** The object's name, then the secret. */
export const TICKET = /^tpt_([\da-f]{32})_([\da-f]{64})$/;

/** A person's sign-in in a browser or in an MCP client, or a visit to a connection's issuer. */
export type TicketKind = "browser" | "app" | "connecting";

/** What an issuer last said of someone. */
export interface Person {
  issuer: string;
  claims: JWTPayload;
}

/** What a sign-in's ticket holds. */
export interface SignedIn extends Person {
  vouchedAt: number;
  /** Of the last ID token alone. */
  idClaims: JWTPayload & { sub: string };
  refreshToken?: string;
}

/** Nothing if the issuer no longer vouches. `save` must be given a rotated token before it is used. */
export type RenewSignIn = (
  env: Env,
  stored: SignedIn,
  save: (changed: SignedIn) => void,
) => Promise<SignedIn | undefined>;

/** A ticket that is malformed, unknown, expired or of another kind gives nothing. */
export interface Tickets {
  issue(env: Env, kind: TicketKind, owner: string, value: object): Promise<string>;
  /** Uses the ticket up. */
  take<Value>(env: Env, kind: TicketKind, ticket: string): Promise<Value | undefined>;
  /** Who signed in. If the issuer vouched `maxAgeMs` ago or more, it is asked again, once at a time. */
  personOf(
    env: Env,
    kind: TicketKind,
    ticket: string,
    maxAgeMs: number,
  ): Promise<Person | undefined>;
}
