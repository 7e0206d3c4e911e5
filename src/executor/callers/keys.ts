// Making, listing, rotating and withdrawing keys, without a deploy.

import { ApiError } from "../../api/errors.ts";
import { checkId } from "../../api/names.ts";
import { createPager, decodeCursor, type PageRequest } from "../../api/paging.ts";
import type { KeyInfo, KeyRequest, NewKey, Page, Rotation } from "../../api/types.ts";
import { detailsOf } from "../../auth/custom.ts";
import { GRANT_FORMS, isGrant, isOperator } from "../../auth/grants.ts";
import { callerId } from "../../auth/ids.ts";
import { isStoredKey } from "../../auth/keys.ts";
import { reachOf } from "../../auth/tenants.ts";
import type { Scope } from "../../catalog/context.ts";
import { askKeys, noSuchKey, placesOf } from "../../directory/keys.ts";
import { KEY_SHARDS, keyShard } from "../../objects/addresses.ts";
import { dropCredentials } from "../../upstream/connections/access.ts";
import { digestOf, sha256 } from "../../util/hash.ts";
import { isoTime } from "../../util/time.ts";
import { demand, reachesOwner } from "../access.ts";
import { isPast, type KeyCache } from "./stored-keys.ts";

/** Each isolate keeps the keys that it has seen in memory. */
const MAX_GRANT_CHARS = 8192;

export interface KeyAddress {
  /** The `id` that it was made with, or its ID as a caller. */
  id: string;
  /** As in `reachOf`. */
  tenant?: string;
}

export class KeyManager {
  readonly #cache: KeyCache;

  constructor(cache: KeyCache) {
    this.#cache = cache;
  }

  /** A tenant or an expiry that is left out is the maker's own. So are attributes, within its tenant. */
  async create(scope: Scope, request: KeyRequest): Promise<NewKey> {
    const { caller: maker, env } = demandKeyManager(scope);
    checkRequest(request);
    const { id, grants, tenant = maker.tenant } = request;
    const { attributes = tenant === maker.tenant ? maker.attributes : undefined } = request;
    const details = detailsOf({ tenant, attributes }, (problem) => invalid(`The key ${problem}.`));
    const expiresAt = request.expiresAt ?? (await expiryOf(scope));
    const info = {
      id,
      caller: callerId("key", id, tenant),
      grants,
      ...details,
      expiresAt: expiresAt && isoTime(Date.parse(expiresAt)),
      createdAt: isoTime(Date.now()),
      createdBy: maker.id,
    };
    await demandNoMore(scope, info);
    const key = await this.#cache.newValue(info.caller, env);
    await askKeys(env, keyShard(info.caller), "createKey", { info, hash: sha256(key) });
    return { ...info, key };
  }

  async list(
    scope: Scope,
    tenant: string | undefined,
    { limit, cursor }: PageRequest,
  ): Promise<Page<"keys", KeyInfo>> {
    const reach = reachOf(demandKeyManager(scope), tenant);
    const prefix = reach === "all" ? undefined : placesOf(reach.tenant);
    const [start] = decodeCursor<[string]>(cursor, ["string"]) ?? [];
    const query = { prefix, start, limit: limit + 1 };
    const found = await Promise.all(
      KEY_SHARDS.map((shard) => askKeys(scope.env, shard, "listKeys", query)),
    );
    const pager = createPager<KeyInfo>(limit);
    for (const [place, info] of found.flat().sort(([a], [b]) => (a < b ? -1 : 1))) {
      pager.offer([place], () => info);
    }
    return { keys: pager.items, nextCursor: pager.nextCursor };
  }

  async rotate(scope: Scope, address: KeyAddress, rotation: Rotation): Promise<NewKey> {
    const { env } = demandKeyManager(scope);
    const caller = await callerAt(scope, address);
    const shard = keyShard(caller);
    const stored = await askKeys(env, shard, "readKey", caller);
    if (!stored) throw noSuchKey();
    // Whoever rotates a key gets its new value.
    await demandNoMore(scope, stored.info);
    if (isPast(stored.info.expiresAt)) {
      throw new ApiError("conflict", "The key has expired. Make one with a new ID.");
    }
    // Someone else must not get its holder's accounts at other services with it.
    if (scope.caller.id !== caller) await dropCredentials(env, caller);
    const key = await this.#cache.newValue(caller, env);
    const overlapMs = (rotation.overlapSeconds ?? 0) * 1000;
    const info = await askKeys(env, shard, "rotateKey", { caller, hash: sha256(key), overlapMs });
    this.#cache.forget(caller);
    return { ...info, key };
  }

  async withdraw(scope: Scope, address: KeyAddress): Promise<void> {
    const { env } = demandKeyManager(scope);
    const caller = await callerAt(scope, address);
    if (!(await askKeys(env, keyShard(caller), "withdrawKey", caller))) throw noSuchKey();
    this.#cache.forget(caller);
    await dropCredentials(env, caller);
  }
}

function demandKeyManager(scope: Scope): Scope {
  demand(scope.caller, "*");
  // Anyone could make keys, which would work once the Worker is closed.
  if (scope.caller.source !== "none") return scope;
  throw new ApiError("forbidden", 'A Worker with auth: "none" has no keys.');
}

function checkRequest({ id, grants, expiresAt }: KeyRequest): void {
  checkId("id", id);
  const unfit = grants.findIndex((grant) => !isGrant(grant));
  if (unfit >= 0) throw invalid(`grants[${unfit}] is not a grant. Use ${GRANT_FORMS}.`);
  if (grants.join().length > MAX_GRANT_CHARS) {
    throw invalid(`grants may have ${MAX_GRANT_CHARS} characters in all.`);
  }
  if (isPast(expiresAt)) throw invalid("expiresAt has passed.");
}

/** Throws if the key would let its holder do more than the caller, who has `*`. */
async function demandNoMore(scope: Scope, key: KeyInfo): Promise<void> {
  const { caller } = scope;
  const refuse = (what: string): never => {
    throw new ApiError("forbidden", `A key cannot give more than you have: ${what}.`);
  };
  const expiry = await expiryOf(scope);
  if (expiry && !(key.expiresAt && key.expiresAt <= expiry)) {
    refuse(`it must expire by ${expiry}, as yours does`);
  }
  if (key.grants.includes("operator") && (key.tenant !== undefined || !isOperator(caller))) {
    refuse('only an operator gives "operator", and only to a key with no tenant');
  }
  if (isOperator(caller)) return;
  if (key.tenant !== caller.tenant) refuse("its tenant must be yours");
  // Attributes may decide a budget or an approval, so fewer can be more too.
  if (digestOf(key.attributes ?? {}) !== digestOf(caller.attributes ?? {})) {
    refuse("its attributes must be yours");
  }
}

async function expiryOf({ caller: { id }, env }: Scope): Promise<string | undefined> {
  if (!isStoredKey(id)) return undefined;
  const key = await askKeys(env, keyShard(id), "readKey", id);
  if (!key) throw new ApiError("unauthorized", "Your key has been withdrawn.");
  return key.info.expiresAt;
}

/** An operator may leave out the tenant while only one has ever had a key with that `id`. */
async function callerAt(scope: Scope, { id, tenant }: KeyAddress): Promise<string> {
  const reach = reachOf(scope, tenant);
  if (isStoredKey(checkId("The key's ID", id))) {
    if (reachesOwner(scope, id)) return id;
    throw noSuchKey();
  }
  if (id.includes("/")) throw noSuchKey();
  if (reach !== "all") return callerId("key", id, reach.tenant);
  const found = await Promise.all(
    KEY_SHARDS.map((shard) => askKeys(scope.env, shard, "keysNamed", id)),
  );
  const [caller, other] = found.flat();
  if (!caller) throw noSuchKey();
  if (!other) return caller;
  throw new ApiError("conflict", `Several tenants have had a key "${id}". Name the tenant too.`);
}

function invalid(message: string): ApiError {
  return new ApiError("invalid_request", message);
}
