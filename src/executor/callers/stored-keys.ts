// Recognises keys that were made by API. Such a key names its caller and is signed, so one that is
// made up is refused without a look at storage.

import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Caller } from "../../auth/grants.ts";
import type { Keyring, StoredKeys } from "../../auth/keys.ts";
import { askKeys, type StoredKey } from "../../directory/keys.ts";
import { keyShard } from "../../objects/addresses.ts";
import type { Env } from "../../util/env.ts";
import { randomHex, sha256 } from "../../util/hash.ts";

/** A signature, and what it signs: random digits and the caller's ID. */
const KEY = /^tp_([\da-f]{32})([\da-f]{64}_([\w-]{1,2000}))$/;

/** How long an isolate goes by what it last read. The manual promises 30 seconds. */
const TRUSTED_MS = 15_000;

const MAX_REMEMBERED = 2000;
/** Of one key's former values. */
const MAX_REFUSED = 20;

export class KeyCache implements StoredKeys {
  readonly #secrets = new Map<string, string>();
  readonly #known = new Map<string, { key?: StoredKey; readAt: number; refused: Set<string> }>();

  async newValue(caller: string, env: Env): Promise<string> {
    const signed = `${randomHex(32)}_${Buffer.from(caller).toString("base64url")}`;
    return `tp_${await this.#sign(signed, caller, env)}${signed}`;
  }

  async callerOf(value: string, env: Env): Promise<Caller | undefined> {
    const [, signature, signed, encoded] = KEY.exec(value) ?? [];
    if (!signature || !signed || !encoded) return undefined;
    const caller = Buffer.from(encoded, "base64url").toString();
    const expected = await this.#sign(signed, caller, env);
    if (!timingSafeEqual(Buffer.from(signature), Buffer.from(expected))) return undefined;
    const hash = sha256(value);
    return (await this.keyringOf(caller, env, hash)).get(hash);
  }

  async keyringOf(caller: string, env: Env, hash?: string): Promise<Keyring> {
    const known = this.#known.get(caller);
    if (hash && known && Date.now() < known.readAt + TRUSTED_MS) {
      const values = valuesOf(known.key);
      // Any other value may have come from a rotation in another isolate.
      if (values.has(hash) || known.refused.has(hash)) return values;
    }
    const readAt = Date.now();
    const key = await askKeys(env, keyShard(caller), "readKey", caller);
    const values = valuesOf(key);
    const refused = known && known.refused.size < MAX_REFUSED ? known.refused : new Set<string>();
    if (hash && !values.has(hash)) refused.add(hash);
    this.forget(caller);
    if (this.#known.size >= MAX_REMEMBERED) this.forget(this.#known.keys().next().value as string);
    this.#known.set(caller, { key, readAt, refused });
    return values;
  }

  forget(caller: string): void {
    this.#known.delete(caller);
  }

  async #sign(text: string, caller: string, env: Env): Promise<string> {
    const shard = keyShard(caller);
    const secret = this.#secrets.get(shard) ?? (await askKeys(env, shard, "keySecret", undefined));
    this.#secrets.set(shard, secret);
    return createHmac("sha256", secret).update(text).digest("hex").slice(0, 32);
  }
}

/** Those of the key's values that work now. */
function valuesOf(key: StoredKey | undefined): Keyring {
  if (!key) return new Map();
  const { info, hash, formerHash } = key;
  const { caller: id, grants, tenant, attributes, expiresAt, overlapsUntil } = info;
  if (isPast(expiresAt)) return new Map();
  const caller = { id, grants, source: "key", tenant, attributes } as Caller;
  const hashes = formerHash && !isPast(overlapsUntil) ? [hash, formerHash] : [hash];
  return new Map(hashes.map((one) => [one, caller]));
}

export function isPast(time: string | undefined): boolean {
  return time !== undefined && Date.parse(time) <= Date.now();
}
