// How a call gets its caller's token from that caller's vault.

import { ApiError } from "../../api/errors.ts";
import { CONNECT_PATH } from "../../api/names.ts";
import type { Borrower, Connection } from "../../catalog/connection.ts";
import { InputNeeded, NoToken, TokenRefused } from "../../catalog/tool.ts";
import { ownerLog } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import type { Env } from "../../util/env.ts";
import { sha256 } from "../../util/hash.ts";
import type { Awaitable } from "../../util/time.ts";
import type { Lent, TokenRequest, Vault } from "./vault.ts";

/** How long a direct read may go on using a token after another isolate was told to disconnect. */
const REMEMBER_MS = 30_000;
const MAX_REMEMBERED = 1000;

/** Holds the shared connections. No caller has an ID with a space and no colon. */
const EVERYONE = "every caller";

/** A shorter token could be an ordinary word of an output. */
const MIN_HIDDEN_LENGTH = 8;

/** For direct reads: by holder and connection, the oldest first. */
const remembered = new WeakMap<Env, Map<string, Lent>>();

/** What `demand` got for a call, which its first attempt uses up. */
const demanded = new WeakMap<Borrower, string>();

export type VaultRequest = { method: keyof Vault; argument: unknown };

const askLog = asker<{
  vault(log: never, request: VaultRequest): unknown;
  dropCredentials(log: never): number;
}>("SESSIONS");

export function askVault<Method extends keyof Vault>(
  env: Env,
  holder: string,
  method: Method,
  argument: Parameters<Vault[Method]>[0],
): Promise<Awaited<ReturnType<Vault[Method]>>> {
  return askLog(env, ownerLog(holder), "vault", { method, argument }) as never;
}

/** Whose vault has this caller's credential. */
export function holderOf({ options }: Connection, caller: { id: string }): string {
  return options.shared ? EVERYONE : caller.id;
}

/** The page at which `holder` connects. Only its path, if the Worker's address is not known. */
export function connectUrl({ name }: Connection, holder: string, apiUrl = ""): string {
  return `${URL.parse(apiUrl)?.origin ?? ""}${CONNECT_PATH}/${name}?for=${tagOf(holder)}`;
}

/** It proves nothing. It only lets the page notice that the link was made for someone else. */
export function tagOf(holder: string): string {
  return sha256(holder).slice(0, 16);
}

/** Makes this isolate ask the vault again. */
export function forgetTokens(env: Env, holder: string): void {
  const tokens = remembered.get(env);
  for (const key of tokens?.keys() ?? []) if (key.endsWith(` ${holder}`)) tokens?.delete(key);
}

/** Disconnects a caller from everything, upstream too, and signs it out. Counts the connections. */
export function dropCredentials(env: Env, owner: string): Promise<number> {
  const dropped = askLog(env, ownerLog(owner), "dropCredentials", undefined);
  return dropped.finally(() => forgetTokens(env, owner));
}

/** Asks the vault, whatever the isolate remembers. */
export async function demand(connection: Connection, borrower: Borrower): Promise<undefined> {
  demanded.set(borrower, await fetchToken(connection, borrower));
}

export async function lend<T>(
  connection: Connection,
  borrower: Borrower,
  code: (token: string) => Awaitable<T>,
): Promise<T> {
  let token = tokenAtHand(connection, borrower) ?? (await fetchToken(connection, borrower));
  for (let refusals = 0; ; refusals++) {
    if (token.length >= MIN_HIDDEN_LENGTH) borrower.secrets.push(...spellingsOf(token));
    try {
      return await code(token);
    } catch (error) {
      // The first refusal has the token renewed, and the second has it dropped. Only a token that
      // was stored meanwhile can meet a third.
      if (!(error instanceof TokenRefused) || refusals === 2) throw error;
      const refused = { token, scopes: error.scopes, mayRenew: refusals === 0 };
      token = await fetchToken(connection, borrower, refused);
    }
  }
}

function spellingsOf(token: string): Set<string> {
  return new Set([JSON.stringify(token).slice(1, -1), token, encodeURIComponent(token)]);
}

function keyOf(connection: Connection, { ctx }: Borrower): string {
  return `${connection.name} ${holderOf(connection, ctx.caller)}`;
}

function tokenAtHand(connection: Connection, borrower: Borrower): string | undefined {
  const token = demanded.get(borrower);
  if (demanded.delete(borrower) || borrower.isLogged) return token;
  const lent = remembered.get(borrower.ctx.env)?.get(keyOf(connection, borrower));
  return lent && Date.now() < lent.until ? lent.token : undefined;
}

/** Throws only a `ToolError`, since the service has not been asked to do anything. */
async function fetchToken(
  connection: Connection,
  borrower: Borrower,
  refused?: TokenRequest["refused"],
): Promise<string> {
  const { env, caller, callId = "", tool = "" } = borrower.ctx;
  const { name } = connection;
  const holder = holderOf(connection, caller);
  const waiter = borrower.isLogged ? { callId, tool } : undefined;
  const lent = await askVault(env, holder, "token", { name, refused, waiter }).catch((error) => {
    const isExplained = error instanceof ApiError && error.code !== "storage_failed";
    const message = isExplained ? error.message : `The connection "${name}" could not be read.`;
    throw new NoToken({ code: error.code, message });
  });
  if (!borrower.isLogged) remember(env, keyOf(connection, borrower), lent);
  if (lent) return lent.token;
  const url = connectUrl(connection, holder, borrower.apiUrl?.());
  throw new InputNeeded({ type: "connect", connection: name, url });
}

function remember(env: Env, key: string, lent: Lent | undefined): void {
  const tokens = remembered.getOrInsert(env, new Map());
  tokens.delete(key);
  if (!lent) return;
  tokens.set(key, { ...lent, until: Math.min(lent.until, Date.now() + REMEMBER_MS) });
  if (tokens.size > MAX_REMEMBERED) tokens.delete(tokens.keys().next().value as string);
}
