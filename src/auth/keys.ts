import { ApiError } from "../api/errors.ts";
import { bindingOf, type Env, settingOf } from "../util/env.ts";
import { sha256 } from "../util/hash.ts";
import { isObject } from "../util/json.ts";
import type { Awaitable } from "../util/time.ts";
import { detailsOf } from "./custom.ts";
import { type Caller, GRANT_FORMS, isGrant, KEY_ID, viaOAuth } from "./grants.ts";

/** Callers by the SHA-256 of their key. The time a lookup takes says nothing about a key. */
export type Keyring = ReadonlyMap<string, Caller>;

/** A valid key is never locked out, so only its length stops guessing. */
const MIN_KEY_LENGTH = 20;

const ADMIN: Caller = { id: "admin", grants: ["*"], source: "key" };

let parsed: { adminKey: unknown; apiKeys: unknown; keyring: Keyring } | undefined;

/** The keys in `ADMIN_KEY` and `API_KEYS`. If either is unfit it throws, so no key works. */
export function keyringOf(env: Env): Keyring {
  const adminKey = settingOf(env, "ADMIN_KEY");
  const apiKeys = bindingOf<unknown>(env, "API_KEYS");
  if (!parsed || parsed.adminKey !== adminKey || parsed.apiKeys !== apiKeys) {
    parsed = { adminKey, apiKeys, keyring: readKeyring(adminKey, apiKeys) };
  }
  return parsed.keyring;
}

/** Keys that were made by API. The executor keeps them. */
export interface StoredKeys {
  callerOf(value: string, env: Env): Promise<Caller | undefined>;
  /** One key's values. With the `hash` that is looked for, the answer may be some seconds old. */
  keyringOf(id: string, env: Env, hash?: string): Promise<Keyring>;
}

export function isStoredKey(id: string): boolean {
  return id.startsWith("key:");
}

/** Keys of both kinds. */
export class Keys {
  readonly #stored: StoredKeys;

  constructor(stored: StoredKeys) {
    this.#stored = stored;
  }

  /** Not async: a key of `API_KEYS` costs one lookup. */
  callerOf(value: string, env: Env): Awaitable<Caller | undefined> {
    return callerOfKey(keyringOf(env), value) ?? this.#stored.callerOf(value, env);
  }

  /** The key with this ID, unless it has been removed or given another value. */
  async withHash(id: string, hash: string, env: Env): Promise<Caller | undefined> {
    const key = (await this.#keyringWith(id, env, hash)).get(hash);
    return key?.id === id ? key : undefined;
  }

  /** A key's own work follows its ID, so that it can be rotated. A token's ends with the key's value. */
  async refresh(caller: Caller, env: Env): Promise<Caller | undefined> {
    for (const [hash, key] of await this.#keyringWith(caller.id, env)) {
      // What was asked for in one tenant must not run in another.
      if (key.id !== caller.id || (caller.tenant ?? key.tenant) !== key.tenant) continue;
      const now = caller.source === "oauth" ? viaOAuth(key, hash) : key;
      if (now.keyTag === caller.keyTag) return now;
    }
    return undefined;
  }

  #keyringWith(id: string, env: Env, hash?: string): Awaitable<Keyring> {
    return isStoredKey(id) ? this.#stored.keyringOf(id, env, hash) : keyringOf(env);
  }
}

/** Changes with the value, grants or tenant of this caller's key, if it has one in a variable. */
export function fingerprintOfKey(id: string, env: Env): string {
  return sha256(JSON.stringify([...keyringOf(env)].filter(([, key]) => key.id === id)));
}

/** Keys whose hash has matched. Hashing is a fifth of a small request's cost, so it is done once. */
const proven = new WeakMap<Keyring, Map<string, Caller>>();

function callerOfKey(keyring: Keyring, key: string): Caller | undefined {
  const known = proven.get(keyring)?.get(key);
  if (known) return known;
  const caller = keyring.get(sha256(key));
  if (caller) proven.getOrInsert(keyring, new Map()).set(key, caller);
  return caller;
}

export function noKeyIsSet(): ApiError {
  return new ApiError(
    "unauthorized",
    "No key is set. Locally, put ADMIN_KEY=<a long random value> in .dev.vars (npm run toolpost -- dev does); deployed, run: npx wrangler secret put ADMIN_KEY",
  );
}

function readKeyring(adminKey: string | undefined, apiKeys: unknown): Keyring {
  if (adminKey && adminKey.length < MIN_KEY_LENGTH) {
    throw new ApiError(
      "misconfigured",
      `No key is accepted until ADMIN_KEY has at least ${MIN_KEY_LENGTH} characters. Make one with: openssl rand -hex 32. Locally, put it in .dev.vars; deployed, run: npx wrangler secret put ADMIN_KEY`,
    );
  }
  const keyring = new Map(adminKey ? [[sha256(adminKey), ADMIN]] : []);
  const ids = new Set<string>();
  for (const [index, entry] of readList(apiKeys).entries()) {
    // Entries are named by position: a key may have been pasted into any field.
    const wrong = (problem: string): ApiError => malformed(`entry ${index + 1} ${problem}`);
    if (!isObject(entry)) throw wrong("is not an object");
    // A misspelt "tenant" would leave the key among those that have none.
    if (Object.keys(entry).some((field) => field !== "tenant" && /^tenant/i.test(field))) {
      throw wrong('has a field that should be named "tenant"');
    }
    const { id, grants, sha256: hex } = entry;
    if (typeof id !== "string" || !KEY_ID.test(id)) {
      throw wrong('needs an "id" of 1 to 64 letters, digits or _ . @ -, not admin or anonymous');
    }
    if (ids.has(id)) throw wrong('has the "id" of an earlier entry');
    if (typeof hex !== "string" || !/^[\da-f]{64}$/i.test(hex)) {
      throw wrong('needs a "sha256" of 64 hex digits: the hash of the key');
    }
    const hash = hex.toLowerCase();
    // What hashing an unset variable gives. An empty consent form would then sign in.
    if (hash === sha256("")) throw wrong('has the "sha256" of an empty key');
    if (keyring.has(hash)) throw wrong('has the "sha256" of an earlier entry or of ADMIN_KEY');
    if (!Array.isArray(grants) || !grants.every(isGrant)) {
      throw wrong(`needs "grants": a list of ${GRANT_FORMS}`);
    }
    ids.add(id);
    keyring.set(hash, { id, grants, source: "key", ...detailsOf(entry, wrong) });
  }
  return keyring;
}

/** A secret is text, and a variable in wrangler.toml may be the list itself. */
function readList(apiKeys: unknown = []): unknown[] {
  let list = apiKeys;
  try {
    if (typeof apiKeys === "string") list = JSON.parse(apiKeys.trim() || "[]");
  } catch {
    throw malformed("it is not JSON");
  }
  if (!Array.isArray(list)) throw malformed("it is not a list");
  return list;
}

function malformed(problem: string): ApiError {
  return new ApiError(
    "misconfigured",
    `No key is accepted until API_KEYS is corrected: ${problem}. The form is [{ "id": "ci", "sha256": "<hex>", "grants": ["call:orders.*"] }].`,
  );
}
