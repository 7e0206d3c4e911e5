export type Awaitable<T> = T | Promise<T>;

/** Exponential backoff with jitter: how long to pause after failed attempt number `attempt`. */
export function backoffMs(firstDelayMs: number, attempt: number): number {
  return Math.min(firstDelayMs * 2 ** (attempt - 1), 30_000) * (0.75 + Math.random() / 2);
}

/** Resolves after `ms`, or as soon as the signal fires. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return scheduler.wait(ms, { signal }).catch(() => {});
}

export class TimeoutError extends Error {}

/** Rejects with a `TimeoutError` if `work` takes longer. A plain value costs no timer. */
export function within<T>(ms: number, work: T | Promise<T>): T | Promise<T> {
  if (!(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new TimeoutError(`No answer came within ${ms} ms.`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
