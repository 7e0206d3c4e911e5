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

/**
 * Stops waiting for `work` after `ms`, with a `TimeoutError`, or when `signal` fires, with its
 * reason. A plain value is returned as it is, without the cost of a timer.
 */
export function within<T>(ms: number, work: Awaitable<T>, signal?: AbortSignal): Awaitable<T> {
  if (!(work instanceof Promise)) return work;
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const timer = setTimeout(() => reject(new TimeoutError(`No answer came within ${ms} ms.`)), ms);
  const abort = (): void => reject(signal?.reason);
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  work.then(resolve, reject);
  return promise.finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  });
}

/** Exponential backoff with no counter to store: the next pause is as long as the time since `since`. */
export function nextTryAt(since: number, leastWaitMs: number): number {
  return Date.now() + Math.max(Date.now() - since, leastWaitMs);
}

export function isoTime(at: number): string {
  return new Date(at).toISOString();
}

export const DAY_MS = 24 * 60 * 60 * 1000;

/** The number of a day of UTC. */
export function dayOf(at: number): number {
  return Math.floor(at / DAY_MS);
}

/** When the day or month of UTC began, and when the next does. */
export function periodAround(at: number, period: "day" | "month"): [start: number, end: number] {
  if (period === "day") return [dayOf(at) * DAY_MS, (dayOf(at) + 1) * DAY_MS];
  const [year, month] = [new Date(at).getUTCFullYear(), new Date(at).getUTCMonth()];
  return [Date.UTC(year, month), Date.UTC(year, month + 1)];
}
