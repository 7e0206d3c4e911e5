// One holder's credentials, inside that holder's Durable Object. Being the only place that renews
// them, it renews each once, however many calls ask at the same time.

import { ApiError } from "../../api/errors.ts";
import type { Trust } from "../../auth/trust.ts";
import type { Connection } from "../../catalog/connection.ts";
import { stillDeploying } from "../../objects/rpc.ts";
import { logException } from "../../telemetry/log.ts";
import { type Env, settingOf } from "../../util/env.ts";
import { seal, unseal } from "../../util/seal.ts";
import { PLACEHOLDER } from "../endpoint.ts";
import type { Server, Tokens } from "./oauth.ts";

/** A token is renewed this long before it expires, or at half of its life if that is later. */
const MARGIN_MS = 60_000;
const NEVER = Number.MAX_SAFE_INTEGER;

/** Calls beyond this many are taken to be waiting still. */
const MAX_ASKED = 100;

const CREDENTIAL = "credential:";
const WAITER = "waiter:";

/** It has no `token` once that has been refused for good. */
interface Credential extends Partial<Tokens> {
  connectedAt: number;
  renewAt: number;
  /** The scopes that were asked for, and those that the service has demanded since. */
  scopes?: string[];
  lacking?: string[];
  /** For an MCP server: the issuer that it named, and the client that was registered there. */
  server?: Server;
  /** A shared token was refused the last time that it was lent. */
  wasRefused?: boolean;
}

export interface Lent {
  token: string;
  /** When to ask again. */
  until: number;
}

export interface TokenRequest {
  name: string;
  /** The token that the service has just refused, and the scopes that it found lacking. */
  refused?: { token: string; scopes?: readonly string[]; mayRenew: boolean };
  /** The call to send on its way once there is a token, if there is none now. */
  waiter?: { callId: string; tool: string };
}

export interface NewCredential extends Tokens, Pick<Credential, "scopes" | "server"> {
  name: string;
  /** Connecting is a request of the owner's, so it vouches for the calls that waited. */
  trust?: Trust;
}

/** What may be shown of a credential. */
export interface Standing {
  connectedAt?: number;
  expiresAt?: number;
  /** What to ask for next time: all that was asked for or demanded so far. */
  scopes: string[];
}

export interface VaultHost {
  env: Env;
  connections: ReadonlyMap<string, Connection>;
  values: SyncKvStorage;
  commit(write: () => void): void;
  /** How long a call can wait. */
  waitMs: number;
  stillWaits(callId: string): Promise<boolean>;
  resumeCall(callId: string, trust: Trust | undefined): Promise<unknown>;
}

type Waiter = { tool: string; until: number };

/** Each method may be sent again after a crash. */
export class Vault {
  readonly #host: VaultHost;
  readonly #renewals = new Map<string, Promise<void>>();

  constructor(host: VaultHost) {
    this.#host = host;
  }

  /** A token that should work. Nothing if the holder must connect first. */
  async token({ name, refused, waiter }: TokenRequest): Promise<Lent | undefined> {
    let credential = this.#read(name);
    if (credential?.token && !this.#renewals.has(name)) {
      const isRefused = credential.token === refused?.token;
      if (isRefused && refused.scopes) {
        this.#widen(name, credential, refused.scopes);
        return this.#wait(name, waiter);
      }
      const isFinal = isRefused && !(refused.mayRenew && credential.refreshToken);
      // What one caller asked for may be all that the service refuses, so the others keep the token.
      const isKept = isFinal && !!this.#connection(name).options.shared;
      if (isKept !== !!credential.wasRefused) {
        credential.wasRefused = isKept;
        this.#write(name, credential);
      }
      if (isKept) return this.#wait(name, waiter);
      if (isFinal) {
        this.#lapse(name, credential);
        await this.#revoke(name, credential);
      } else if (isRefused || credential.renewAt <= Date.now())
        this.#startRenewal(name, credential);
      else return { token: credential.token, until: credential.renewAt };
    }
    try {
      await this.#renewals.get(name);
    } catch (error) {
      // While the issuer is down, a token that has not yet expired will do.
      credential = this.#read(name);
      const isUsable = credential?.token !== refused?.token && !hasExpired(credential);
      if (!isUsable) throw error;
    }
    credential = this.#read(name);
    if (!credential?.token) return this.#wait(name, waiter);
    return { token: credential.token, until: credential.renewAt };
  }

  /** Stores a credential, and sends the calls that waited for it on their way. */
  async put({ name, trust, ...given }: NewCredential): Promise<void> {
    await this.#settled(name);
    this.#write(name, { ...given, connectedAt: Date.now(), renewAt: renewalTime(given) });
    const { values, commit, resumeCall } = this.#host;
    const waiters = this.#waiters(name);
    const resumed = await Promise.allSettled(
      waiters.map(([key]) => resumeCall(callIdIn(key), trust)),
    );
    const reached = waiters.filter((_, index) => resumed[index]?.status === "fulfilled");
    commit(() => {
      // A call may be waiting again by now, under a new entry.
      for (const [key, { until }] of reached) {
        if (values.get<Waiter>(key)?.until === until) values.delete(key);
      }
    });
    if (reached.length === waiters.length) return;
    const message = `"${name}" is connected, but not every call that waited could be reached. Connect it again.`;
    throw new ApiError("storage_failed", message);
  }

  /** Forgets a credential, and has its issuer revoke it where that is possible. */
  async drop(name: string): Promise<void> {
    await this.#settled(name);
    const { values, commit } = this.#host;
    if (values.get(CREDENTIAL + name) === undefined) return;
    let credential: Credential | undefined;
    try {
      credential = this.#read(name);
    } catch {
      // Without its key or its definition it cannot be revoked, but it can still be deleted.
    }
    commit(() => values.delete(CREDENTIAL + name));
    if (credential?.token) await this.#revoke(name, credential);
  }

  async dropAll(): Promise<number> {
    const stored = [...this.#host.values.list({ prefix: CREDENTIAL })];
    await Promise.all(stored.map(([key]) => this.drop(key.slice(CREDENTIAL.length))));
    return stored.length;
  }

  standings(names: string[]): Standing[] {
    return names.map((name) => {
      const credential = this.#read(name);
      const { connectedAt, expiresAt, refreshToken, scopes = [], lacking = [] } = credential ?? {};
      const works =
        credential?.token && !credential.wasRefused && (refreshToken || !hasExpired(credential));
      return {
        ...(works && { connectedAt, expiresAt: refreshToken ? undefined : expiresAt }),
        scopes: [...new Set([...scopes, ...lacking])],
      };
    });
  }

  /** The tool of each call that waits. Nobody tells the vault of a cancel, so it asks. */
  async waiting(name: string): Promise<string[]> {
    const waiters = this.#waiters(name).filter(([, { until }]) => until > Date.now());
    const tools = waiters.map(async ([key, { tool }], index) =>
      index >= MAX_ASKED || (await this.#host.stillWaits(callIdIn(key))) ? [tool] : [],
    );
    return (await Promise.all(tools)).flat();
  }

  // Renewing

  #startRenewal(name: string, credential: Credential): void {
    const renewal = this.#renew(name, credential).finally(() => this.#renewals.delete(name));
    this.#renewals.set(name, renewal);
  }

  /**
   * The object's answers wait for its writes, so a rotated token is on disk before it is used. If a
   * crash loses it, the issuer refuses the old one, and the credential lapses.
   */
  async #renew(name: string, credential: Credential): Promise<void> {
    const { options } = this.#connection(name);
    const tokens =
      credential.refreshToken && options.type !== "token"
        ? await (await import("./oauth.ts")).refresh(name, options, this.#host.env, credential)
        : undefined;
    // Erasing the holder does not wait for a renewal, which must not bring the credential back.
    if (this.#host.values.get(CREDENTIAL + name) === undefined) return;
    if (tokens) this.#write(name, { ...credential, ...tokens, renewAt: renewalTime(tokens) });
    else this.#lapse(name, credential);
  }

  async #settled(name: string): Promise<void> {
    while (this.#renewals.has(name)) await this.#renewals.get(name)?.catch(() => {});
  }

  #lapse(name: string, { connectedAt, scopes, lacking }: Credential): void {
    this.#write(name, { connectedAt, renewAt: NEVER, scopes, lacking });
  }

  async #revoke(name: string, credential: Credential): Promise<void> {
    const { env } = this.#host;
    const { options } = this.#connection(name);
    if (options.type === "token") return;
    const { revoke } = await import("./oauth.ts");
    await revoke(options, env, credential).catch((error) =>
      logException(error, env, { connection: name }),
    );
  }

  /** The token stays, for the tools that it is enough for. */
  #widen(name: string, credential: Credential, wanted: readonly string[]): void {
    const { scopes = [], lacking = [] } = credential;
    // Asking for the same again would get the same.
    if (wanted.every((scope) => scopes.includes(scope))) {
      const message = `The account that is connected as "${name}" was not granted: ${wanted.join(" ") || "this"}.`;
      throw new ApiError("forbidden", message);
    }
    this.#write(name, { ...credential, lacking: [...new Set([...lacking, ...wanted])] });
  }

  // Calls that wait

  #wait(name: string, waiter: TokenRequest["waiter"]): undefined {
    if (!waiter) return;
    const { values, commit, waitMs } = this.#host;
    const prefix = `${WAITER}${name}:`;
    const entry = { tool: waiter.tool, until: Date.now() + waitMs };
    commit(() => {
      // Each new entry clears a few of those whose calls have expired.
      for (const [key, { until }] of [...values.list<Waiter>({ prefix, limit: 8 })]) {
        if (until < Date.now()) values.delete(key);
      }
      values.put(prefix + waiter.callId, entry);
    });
  }

  #waiters(name: string): [key: string, Waiter][] {
    return [...this.#host.values.list<Waiter>({ prefix: `${WAITER}${name}:` })];
  }

  // Storage

  /** One that an older key sealed is sealed again with the newest. One that no key opens is absent. */
  #read(name: string): Credential | undefined {
    const keys = keysOf(this.#host.env);
    const sealed = this.#host.values.get<string>(CREDENTIAL + name);
    for (const key of sealed ? keys : []) {
      const credential = unseal<Credential>(sealed as string, key, this.#purposeOf(name));
      if (credential && key !== keys[0]) this.#write(name, credential);
      if (credential) return credential;
    }
    return undefined;
  }

  #write(name: string, credential: Credential): void {
    const { env, values, commit } = this.#host;
    const sealed = seal(credential, keysOf(env)[0] as string, this.#purposeOf(name));
    commit(() => values.put(CREDENTIAL + name, sealed));
  }

  /** A connection that is pointed at another service must not send it the first one's tokens. */
  #purposeOf(name: string): string {
    const { url, issuer, tokenUrl } = Object(this.#connection(name).options);
    const fill = (_placeholder: string, secret: string): string =>
      settingOf(this.#host.env, secret) ?? "";
    return [name, url, issuer, tokenUrl].join(" ").replace(PLACEHOLDER, fill);
  }

  #connection(name: string): Connection {
    const connection = this.#host.connections.get(name);
    if (!connection) throw stillDeploying();
    return connection;
  }
}

/** The newest first. */
function keysOf(env: Env): string[] {
  const keys = settingOf(env, "CONNECTIONS_KEY")?.match(/[^\s,]+/g);
  if (keys?.every((key) => /^[\da-f]{64}$/i.test(key))) return keys;
  const problem = keys ? "is not 64 hex digits" : "is not set";
  throw new ApiError(
    "misconfigured",
    `Connections are encrypted under the secret CONNECTIONS_KEY, which ${problem}. Make one with: openssl rand -hex 32. Locally, npm run dev does; deployed, run: npx wrangler secret put CONNECTIONS_KEY`,
  );
}

function callIdIn(waiterKey: string): string {
  return waiterKey.slice(waiterKey.lastIndexOf(":") + 1);
}

function hasExpired(credential: Credential | undefined): boolean {
  return (credential?.expiresAt ?? NEVER) <= Date.now();
}

function renewalTime({ expiresAt, refreshToken }: Tokens): number {
  if (expiresAt === undefined || !refreshToken) return expiresAt ?? NEVER;
  return expiresAt - Math.min(MARGIN_MS, Math.max(0, expiresAt - Date.now()) / 2);
}
