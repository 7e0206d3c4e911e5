import type { NumberIssuer } from "../../auth/jwt.ts";
import { ownerLog } from "../../objects/addresses.ts";
import { askLog } from "../../sessions/object.ts";
import { sha256 } from "../../util/hash.ts";

/** About 2 MB. */
const MAX_REMEMBERED = 10_000;

/** Asks the owner's log once. Its answer never changes, so only the room for it is limited. */
export function issuerNumberer(): NumberIssuer {
  const numbers = new Map<string, number>();
  return async (id, issuers, env) => {
    const log = ownerLog(id);
    const key = log + sha256(JSON.stringify(issuers));
    const number =
      numbers.get(key) ??
      (await askLog(
        env,
        log,
        "numberIssuer",
        issuers.map((issuer) => sha256(issuer)),
      ));
    // A map keeps the order of insertion, so its first entry is the least recently used.
    numbers.delete(key);
    numbers.set(key, number);
    if (numbers.size > MAX_REMEMBERED) numbers.delete(numbers.keys().next().value as string);
    return number;
  };
}
