// The `ownerLog` of a JWT's subject numbers the issuers that have used that name.

import type { Log } from "../log.ts";

const ISSUER = "issuer:";

export const issuerOperations = {
  /**
   * The lowest number among these issuers, which count as one. If none has been seen, the first of
   * them gets the next number. Each is a digest.
   */
  numberIssuer({ store }: Log, issuers: string[]): number {
    const seen = store.keysStartingWith(ISSUER);
    const known = seen.find(([key]) => issuers.includes(key.slice(ISSUER.length)));
    if (known) return known[1];
    store.commit(() => store.setKey(ISSUER + issuers[0], seen.length + 1));
    return seen.length + 1;
  },
};

export function hasIssuers({ store }: Log): boolean {
  return store.keysStartingWith(ISSUER).length > 0;
}
