// Tells a direct call that is sent again from a new one.

import { ApiError } from "../api/errors.ts";
import type { Progress } from "../api/types.ts";
import type { Origin } from "../calls/ledger.ts";
import { type CallSpec, isRunning, isWaiting } from "../calls/record.ts";
import { onlyCall } from "../runs/state.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";

export interface CallRequest {
  origin: Origin;
  call: Omit<CallSpec, "callId">;
  isRead: boolean;
  /** The call has been admitted already, and found to need approval. */
  held: boolean;
  /** Of the tool and the input. */
  fingerprint: string;
  /** The caller's idempotency key, or else one for this request, so that the Worker may ask again. */
  key: string;
  isKeyed: boolean;
  /** The same for all calls of one batch. */
  requestId: string;
  /** How many identical calls stand before this one in its batch. */
  occurrence: number;
  onProgress?(update: Progress): Promise<void>;
}

/** The call that this request repeats, if any. Throws if the repeat cannot be given it. */
export function findEarlier(log: Log, request: CallRequest): Job | undefined {
  const keyed = log.open(log.store.lookup(request.key));
  if (!keyed) return request.isKeyed ? undefined : findRepeated(log, request);
  const [first] = keyed.events;
  if (first.type === "call.opened" && first.fingerprint === request.fingerprint) return keyed;
  throw new ApiError(
    "idempotency_conflict",
    "This idempotency key was used with another tool or input.",
  );
}

/** Without a key, the nth identical call of a request repeats the nth that is still open. */
function findRepeated(
  log: Log,
  { fingerprint, requestId, occurrence, isRead }: CallRequest,
): Job | undefined {
  let passed = 0;
  for (const [key, number] of log.store.lookupAll(repeatPrefix(fingerprint))) {
    if (key.includes(requestId)) continue;
    const job = log.open(number) as Job;
    const call = onlyCall(job.state);
    const counts = isWaiting(call) || (isRunning(call) && !isRead);
    if (!counts || passed++ < occurrence) continue;
    if (isWaiting(call)) return job;
    const message = `The same call is running as ${call.callId}. To make another on purpose, give it an idempotency key.`;
    throw new ApiError("in_progress", message, { callId: call.callId });
  }
  return undefined;
}

/** The key under which a repeat without an idempotency key finds the new call, while it is open. */
export function repeatKeyOf(request: CallRequest, job: number): string | undefined {
  const { origin, isKeyed, fingerprint, requestId } = request;
  // Outside a session, a keyed call is in another log than such a repeat would look in.
  if (isKeyed && origin.sessionId === undefined) return undefined;
  return `${repeatPrefix(fingerprint)}${requestId}:${job}`;
}

function repeatPrefix(fingerprint: string): string {
  return `same:${fingerprint}:`;
}
