import { RETRY_KEY_PREFIX } from "../api/repeats.ts";
import type { Call, CallDetail, Failure } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { type Abortable, backoff, randomId, sleep, type Transport } from "./transport.ts";

export interface CallOptions extends Abortable {
  /**
   * A new key of your own makes a new call on purpose, even while an identical one is open. By
   * default the client makes one that only covers its retries. With `null`, nothing is retried.
   */
  idempotencyKey?: string | null;
  /** Records the call in this session. */
  sessionId?: string;
}

/** The call took effect. It lacks its `output` only if `outputError` says why. */
export type OkCall<Output = unknown> = Omit<Call, "status" | "output" | "outputError"> & {
  status: "ok";
} & ({ output: Output; outputError?: undefined } | { output?: undefined; outputError: Failure });

export type CallResult<Output = unknown> =
  OkCall<Output> | (Call<never> & { status: "error" | WaitingStatus });

export function retryKey(): string {
  return RETRY_KEY_PREFIX + randomId();
}

export async function callTool<Output>(
  transport: Transport,
  name: string,
  input: unknown,
  { idempotencyKey = retryKey(), sessionId, signal }: CallOptions = {},
): Promise<CallResult<Output>> {
  const retryWith = idempotencyKey === null ? undefined : { idempotencyKey };
  let call = await transport.json<Call>({
    path: ["tools", name],
    body: input ?? {},
    headers: { "idempotency-key": idempotencyKey ?? undefined, "x-session-id": sessionId },
    retryWith,
    signal,
  });
  // A retry can find its first attempt still at work.
  for (let polls = 0; call.status === "running"; polls++) {
    await sleep(backoff(polls), signal);
    call = await transport.json<CallDetail>({ path: ["calls", call.callId], retryWith, signal });
  }
  return call as CallResult<Output>;
}

export async function waitFor(
  transport: Transport,
  callId: string,
  { signal }: Abortable = {},
): Promise<CallDetail> {
  for (let polls = 0; ; await sleep(backoff(polls++), signal)) {
    const call = await transport.json<CallDetail>({ path: ["calls", callId], signal });
    if (call.status === "ok" || call.status === "error" || call.status === "unknown") return call;
  }
}
