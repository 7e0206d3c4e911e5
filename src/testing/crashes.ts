import type { Awaitable } from "../util/time.ts";
import { interceptCommits } from "./objects.ts";
import { type TestOptions, type TestWorker, testWorker } from "./test-worker.ts";

/** Short, so that a trial does not wait for recovery. */
const QUICK = { recoveryMs: 100, retryDelayMs: 1, reconcileDelayMs: 5 };

/** Crashes the session that makes commit number `commit`, counted from now. Tells whether it did. */
export function crashAt(commit: number, when: "before" | "after"): () => boolean {
  let count = 0;
  let dying: DurableObjectState | undefined;
  interceptCommits((write, ctx) => {
    if (ctx === dying) throw new Error("The session is crashing.");
    if (++count !== commit) return write();
    dying = ctx;
    // What was written before is let through to the disk, and nothing after it.
    const crash = (): void =>
      void ctx.storage
        .sync()
        .then(() => ctx.abort("A crash made by the testing kit."))
        .catch(() => {});
    if (when === "after") {
      const result = write();
      crash();
      return result;
    }
    crash();
    throw new Error("The session is crashing.");
  });
  return () => dying !== undefined;
}

/**
 * Plays `scenario` on empty storage again and again: once undisturbed, then with a crash just before
 * and just after each of its durable writes. Returns the number of crashes.
 *
 * @example await forEachCrash({ services }, async (worker) => { ... })
 */
export async function forEachCrash(
  options: TestOptions,
  scenario: (worker: TestWorker, crash: string | undefined) => Awaitable<void>,
): Promise<number> {
  const start = (): Promise<TestWorker> =>
    testWorker({ ...options, limits: { ...QUICK, ...options.limits } });
  await scenario(await start(), undefined);
  for (let crashes = 0; ; crashes++) {
    const [commit, when] = [Math.floor(crashes / 2) + 1, crashes % 2 ? "after" : "before"] as const;
    const crash = `a crash ${when} durable write ${commit}`;
    const worker = await start();
    const hasCrashed = crashAt(commit, when);
    try {
      await scenario(worker, crash);
    } catch (cause) {
      throw new Error(`With ${crash}: ${cause}`, { cause });
    } finally {
      interceptCommits(undefined);
    }
    if (!hasCrashed()) return crashes;
  }
}
