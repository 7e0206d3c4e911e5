// What the client and the Worker must agree on, for a request that is sent again to be recognised.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

/**
 * An idempotency key that begins with this covers the retries of one request, and does not say
 * that the call is meant to be a new one.
 */
export const RETRY_KEY_PREFIX = "retry:";

/** The session of a run that was given none. The client computes it too, so it cannot use Node's hash. */
export function sessionIdOfRun(runId: string): string {
  return `session_${bytesToHex(sha256(utf8ToBytes(JSON.stringify(runId)))).slice(0, 24)}`;
}
