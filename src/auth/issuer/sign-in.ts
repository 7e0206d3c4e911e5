// People who sign in at the issuer of `auth.jwt`. Each is the caller that their JWT would be.

import type { JWTPayload } from "jose";
import type { Env } from "../../util/env.ts";
import type { Caller } from "../grants.ts";
import type { Checks, SignInOptions, Tokens } from "./oidc.ts";
import type { Person, SignedIn, Tickets } from "./tickets.ts";

/** A browser's sign-in is put to the issuer this often. An app's is whenever it renews its token. */
const RECHECK_MS = 60 * 60 * 1000;

type Oidc = typeof import("./oidc.ts");

/** What sign-in takes from the checking of JWTs. */
export interface Issuer {
  client: SignInOptions & { issuer: string };
  callerOf(claims: JWTPayload): Promise<Caller>;
  /** Its claims, if it is a JWT that the Worker would accept. */
  verify(accessToken: string): Promise<JWTPayload | null>;
}

/** Every method throws an `ApiError` that a page can show. */
export class SignIn {
  readonly #issuer: Issuer;
  readonly #tickets: Tickets;
  readonly #env: Env;

  constructor(issuer: Issuer, tickets: Tickets, env: Env) {
    this.#issuer = issuer;
    this.#tickets = tickets;
    this.#env = env;
  }

  /** How pages name the issuer. */
  get host(): string {
    return new URL(this.#issuer.client.issuer).host;
  }

  begin(redirectUri: string, prompt?: "login" | "consent"): ReturnType<Oidc["begin"]> {
    return withOidc(({ begin }) => begin(this.#issuer.client, redirectUri, prompt));
  }

  /** Reads the issuer's answer. `accept` may refuse the caller by throwing, before anything is stored. */
  async finish(
    kind: "browser" | "app",
    answer: URLSearchParams,
    checks: Checks,
    accept?: (caller: Caller) => void,
  ): Promise<{ caller: Caller; person: Person; ticket: string }> {
    const tokens = await withOidc(({ finish }) => finish(this.#issuer.client, answer, checks));
    const signedIn = await this.#describe(tokens);
    const { issuer, claims } = signedIn;
    const caller = await this.#issuer.callerOf(claims);
    accept?.(caller);
    const ticket = await this.#tickets.issue(this.#env, kind, caller.id, signedIn);
    return { caller, person: { issuer, claims }, ticket };
  }

  /** With the grants that the claims give today. Nothing for a person of an earlier issuer. */
  async callerOf(person: Person | undefined): Promise<Caller | undefined> {
    if (person?.issuer !== this.#issuer.client.issuer) return undefined;
    return this.#issuer.callerOf(person.claims);
  }

  async callerInBrowser(ticket: string): Promise<Caller | undefined> {
    return this.callerOf(await this.#tickets.personOf(this.#env, "browser", ticket, RECHECK_MS));
  }

  async signOut(ticket: string): Promise<void> {
    await this.#tickets.take(this.#env, "browser", ticket);
  }

  /** What the issuer says of an app's user now. */
  recheckApp(ticket: string): Promise<Person | undefined> {
    return this.#tickets.personOf(this.#env, "app", ticket, 0);
  }

  /** Runs in the person's object: see `RenewSignIn`. */
  async renew(stored: SignedIn, save: (changed: SignedIn) => void): Promise<SignedIn | undefined> {
    const { client } = this.#issuer;
    const { refreshToken: last, issuer, idClaims } = stored;
    if (!last || issuer !== client.issuer) return undefined;
    const tokens = await withOidc(({ refresh }) => refresh(client, last));
    if (!tokens || (tokens.claims ?? idClaims).sub !== idClaims.sub) return undefined;
    const { refreshToken = last } = tokens;
    save({ ...stored, refreshToken });
    return this.#describe({ ...tokens, refreshToken }, idClaims);
  }

  /** Issuers differ in where they put a claim, so all three places are read. */
  async #describe(tokens: Tokens, earlier?: SignedIn["idClaims"]): Promise<SignedIn> {
    const { client, verify } = this.#issuer;
    const { accessToken, refreshToken } = tokens;
    const idClaims = (tokens.claims ?? earlier) as SignedIn["idClaims"];
    const info = await withOidc(({ userInfo }) => userInfo(client, accessToken, idClaims.sub));
    const claims = { ...idClaims, ...info, ...tokens.claims, ...(await verify(accessToken)) };
    return { issuer: client.issuer, claims, idClaims, refreshToken, vouchedAt: Date.now() };
  }
}

async function withOidc<T>(work: (oidc: Oidc) => Promise<T>): Promise<T> {
  const oidc = await import("./oidc.ts");
  return work(oidc).catch((error) => Promise.reject(oidc.explain(error)));
}
