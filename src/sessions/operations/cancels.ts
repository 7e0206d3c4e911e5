// Some clients give up on a request by sending another that names it, and leave its connection open.
// The two may reach different isolates, so they meet here, in one of their owner's logs. Nothing
// is stored.
import type { Log } from "../log.ts";

const waiting = new WeakMap<Log, Set<{ name: string; resolve(isCancelled: boolean): void }>>();

export const cancelOperations = {
  /** Gives true if the request of this name is cancelled before `answered` resolves. */
  async awaitCancel(
    log: Log,
    asked: { name: string; answered(): Promise<void> },
  ): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const waiter = { name: asked.name, resolve };
    const waiters = waiting.getOrInsert(log, new Set()).add(waiter);
    const giveUp = (): void => resolve(false);
    asked.answered().then(giveUp, giveUp);
    return promise.finally(() => waiters.delete(waiter));
  },

  cancel(log: Log, name: string): void {
    for (const waiter of waiting.get(log) ?? []) if (waiter.name === name) waiter.resolve(true);
  },
};
