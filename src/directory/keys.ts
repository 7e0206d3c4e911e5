// Keys that were made by API. They are kept in `Directory` objects of their own, so that no list's
// load delays a sign-in. Unlike the lists, these hold the truth.

import { ApiError } from "../api/errors.ts";
import type { KeyInfo } from "../api/types.ts";
import { callerId, partsOf } from "../auth/ids.ts";
import { asker } from "../objects/rpc.ts";
import { randomHex, sha256 } from "../util/hash.ts";
import { isoTime } from "../util/time.ts";

export interface StoredKey {
  info: KeyInfo;
  hash: string;
  /** Of the value before the last rotation, which works until `info.overlapsUntil`. */
  formerHash?: string;
}

/** Where a tenant's keys are, in the order of their IDs. Without a tenant, those that have none. */
export function placesOf(tenant = ""): string {
  return `key:${encodeURIComponent(tenant)}/`;
}

function placeOf(caller: string): string {
  const { subject, tenant } = partsOf(caller);
  return placesOf(tenant) + subject;
}

/** What stays of a withdrawn key, so that its ID is never used again. */
function markOf(id: string, tenant = ""): string {
  return `used:${sha256(id)}:${tenant}`;
}

/** Each is safe to repeat. `caller` is a key's whole ID, such as `key:acme/ci`. */
export const keyOperations = {
  /** What this object's keys are signed with. It never changes. */
  keySecret({ kv }: DurableObjectStorage): string {
    if (!kv.get("secret")) kv.put("secret", randomHex(32));
    return kv.get("secret") as string;
  },

  readKey: ({ kv }: DurableObjectStorage, caller: string): StoredKey | undefined =>
    kv.get(placeOf(caller)),

  createKey({ kv }: DurableObjectStorage, key: StoredKey): void {
    const { id, tenant, caller } = key.info;
    if (kv.get<StoredKey>(placeOf(caller))?.hash === key.hash) return;
    if (kv.get(markOf(id, tenant))) {
      throw new ApiError("conflict", `A key has, or once had, the ID "${id}". Choose another.`);
    }
    kv.put(markOf(id, tenant), true);
    kv.put(placeOf(caller), key);
  },

  rotateKey(
    { kv }: DurableObjectStorage,
    { caller, hash, overlapMs }: { caller: string; hash: string; overlapMs: number },
  ): KeyInfo {
    const key = kv.get<StoredKey>(placeOf(caller));
    if (!key) throw noSuchKey();
    if (key.hash === hash) return key.info;
    const overlapsUntil = overlapMs > 0 ? isoTime(Date.now() + overlapMs) : undefined;
    const info = { ...key.info, rotatedAt: isoTime(Date.now()), overlapsUntil };
    kv.put<StoredKey>(placeOf(caller), { info, hash, formerHash: overlapsUntil && key.hash });
    return info;
  },

  /** Gives false if no key has ever had this ID. */
  withdrawKey({ kv }: DurableObjectStorage, caller: string): boolean {
    const { subject, tenant } = partsOf(caller);
    kv.delete(placeOf(caller));
    return kv.get(markOf(subject, tenant)) === true;
  },

  /** The whole IDs of up to two keys, withdrawn or not, that were made with this `id`. */
  keysNamed({ kv }: DurableObjectStorage, id: string): string[] {
    const prefix = markOf(id);
    return Array.from(kv.list({ prefix, limit: 2 }), ([mark]) =>
      callerId("key", id, mark.slice(prefix.length) || undefined),
    );
  },

  listKeys(
    { kv }: DurableObjectStorage,
    { prefix = "key:", start, limit }: { prefix?: string; start?: string; limit: number },
  ): [place: string, info: KeyInfo][] {
    const keys = kv.list<StoredKey>({ prefix, start, limit });
    return Array.from(keys, ([place, { info }]) => [place, info]);
  },
};

export const askKeys = asker<typeof keyOperations>("DIRECTORY");

export function noSuchKey(): ApiError {
  return new ApiError("not_found", "There is no such key. One in API_KEYS is changed there.");
}
