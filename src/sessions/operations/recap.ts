// What a chat page asks of a session: its conversation so far, and to take its last answer back.

import { ApiError } from "../../api/errors.ts";
import { createPager, decodeCursor, type PageRequest } from "../../api/paging.ts";
import type { Page } from "../../api/types.ts";
import { type Recap, recapOf } from "../../runs/recap.ts";
import type { Sight } from "../../runs/shown.ts";
import { endingEvents, type RunState, runStateOf, type StoredRun } from "../../runs/state.ts";
import type { Log } from "../log.ts";
import { useRun } from "./runs.ts";

export const recapOperations = {
  /** The runs since the last reset, newest first. A session that does not exist has none. */
  async recap(
    log: Log,
    { limit, cursor, sight }: PageRequest & { sight: Sight },
  ): Promise<Page<"runs", Recap>> {
    const { conversation, store, queue } = log;
    const current = queue.current() ?? 0;
    const [from = current] = decodeCursor<[number]>(cursor, ["number"]) ?? [];
    const pager = createPager<Recap>(limit);
    const offer = (job: number, events: StoredRun, state: RunState): void => {
      if (state.isQueued || state.isRetracted) return;
      pager.offer([job], () => recapOf(events, state, conversation, sight));
    };
    const first = conversation.first();
    for (let job = Math.min(from, current); job >= first && !pager.nextCursor; job--) {
      // The current run may have text that is not stored yet.
      if (job === current) {
        await log.use<RunState, void>(job, (live) =>
          offer(job, [...live.events] as StoredRun, live.state),
        );
        continue;
      }
      for (const [, events] of store.readJobs<StoredRun>(job, job))
        offer(job, events, runStateOf(events));
    }
    return { runs: pager.items, nextCursor: pager.nextCursor };
  },

  /** Ends the latest run, and leaves it out of the conversation. It can still be read by its ID. */
  retract: (log: Log, runId: string): Promise<void> =>
    useRun(log, runId, (job) => {
      const { state } = job;
      const isLast = job.isLatestRun() && log.queue.queued().length === 0;
      if (!isLast || state.steering.fingerprints.size > 0) {
        const message =
          "Only the last answer can be replaced, and not if a message was sent while it was under way or waiting. Send a new message instead.";
        throw new ApiError("conflict", message);
      }
      const change = state.calls
        .values()
        .find(({ attempts, outcome }) => attempts > 0 && outcome?.status !== "error");
      if (change) {
        const { tool, callId } = change;
        const message = `This answer has called ${tool}, which cannot be taken back. Send a new message instead.`;
        throw new ApiError("conflict", message, { callId });
      }
      if (state.isRetracted) return;
      job.append(...endingEvents(state, { status: "cancelled" }), { type: "run.retracted" });
    }),
};
