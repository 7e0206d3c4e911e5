/** Exponential backoff with jitter: how long to pause after failed attempt number `attempt`. */
export function backoffMs(firstDelayMs: number, attempt: number): number {
  return Math.min(firstDelayMs * 2 ** (attempt - 1), 30_000) * (0.75 + Math.random() / 2);
}

/** Resolves after `ms`, or as soon as the signal fires. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return scheduler.wait(ms, { signal }).catch(() => {});
}
