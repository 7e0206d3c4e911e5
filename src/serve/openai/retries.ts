// Chat clients send a request again when its answer is late or lost, mostly with no key. The rule on
// repeats stops a change only while the first is open, so one that had succeeded would be made twice.

import { waitUntil } from "cloudflare:workers";
import { ApiError } from "../../api/errors.ts";
import type { Scope } from "../../catalog/context.ts";
import type { NewRun, RunStarter, Runs } from "../../executor/runs.ts";
import { digestOf } from "../../util/hash.ts";

export interface Attempt {
  starter: RunStarter;
  /** Call it when the run's answer is about to go out. After that, the same request is a new one. */
  answered?(): Promise<void>;
}

/**
 * For a request with no key that may make changes. If its caller was seen to leave an identical one,
 * it gets that run. Otherwise it gets a new run, unless it says that it is a retry.
 */
export async function guardedAttempt(
  { headers, signal }: Request,
  runs: Runs,
  scope: Scope,
  run: NewRun,
): Promise<Attempt> {
  const digest = digestOf(run);
  const earlier = await runs.findUnheard(scope, digest);
  if (!earlier && Number(headers.get("x-stainless-retry-count")) > 0) {
    const message =
      "This retry was not run, because the first attempt may have made changes. Check your sessions before you ask again. With an Idempotency-Key header, retries are safe.";
    throw new ApiError("unknown", message);
  }

  const starter = runs.prepare(scope, { ...run, runId: earlier });
  const note = (isHeard: boolean): Promise<void> =>
    runs.noteUnheard(scope, { digest, runId: starter.runId, isHeard });
  const onLeaving = (): void => waitUntil(note(false));
  if (signal.aborted) onLeaving();
  else signal.addEventListener("abort", onLeaving);
  return {
    starter,
    async answered() {
      if (earlier && !signal.aborted) await note(true);
      signal.removeEventListener("abort", onLeaving);
    },
  };
}
