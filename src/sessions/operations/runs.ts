// What a log can be asked about runs.

import { ApiError } from "../../api/errors.ts";
import type { Run, RunTrace } from "../../api/types.ts";
import type { Listener } from "../../runs/feed.ts";
import { spansOf } from "../../runs/spans.ts";
import { endingEvents, isAtRest, type RunState, viewRun } from "../../runs/state.ts";
import type { LiveJob } from "../jobs/job.ts";
import { runKey } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { type RunWork, type StartRequest, start, whileQueueMoves } from "./start.ts";

type Events = Promise<ReadableStream<Uint8Array>>;

export const runOperations = {
  startRun: (log: Log, request: StartRequest): Promise<Run> =>
    start(log, request, (job) => viewRun(job.state)),

  awaitRun: (log: Log, request: StartRequest): Promise<Run> =>
    start(log, request, async (job) => {
      await whileQueueMoves(log, job);
      await job.until(() => isAtRest(job.state));
      return viewRun(job.state);
    }),

  streamRun: (log: Log, request: StartRequest & Listener): Events =>
    start(log, request, (job) => follow(log, job, request.origin.runId, request)),

  runEvents: (log: Log, { runId, ...listener }: { runId: string } & Listener): Events =>
    useRun(log, runId, (job) => follow(log, job, runId, listener)),

  readRun: (log: Log, runId: string): Promise<Run> =>
    useRun(log, runId, (job) => viewRun(job.state)),

  cancelRun: (log: Log, runId: string): Promise<Run> => useRun(log, runId, cancel),

  readTrace: (log: Log, runId: string): Promise<RunTrace> =>
    useRun(log, runId, ({ state }) => ({
      traceId: state.origin.trace.traceId,
      spans: spansOf(state),
    })),
};

export function cancel(job: LiveJob<RunState>): Run {
  job.append(...endingEvents(job.state, { status: "cancelled" }));
  return viewRun(job.state);
}

export function useRun<T>(log: Log, runId: string, work: RunWork<T>): Promise<T> {
  const noSuchRun = (): Error => new ApiError("not_found", "There is no such run in this session.");
  return log.use(log.store.getKey(runKey(runId)), work, noSuchRun);
}

/** Asked for by a steered message's ID, a run's events begin where that message arrived. */
function follow(
  log: Log,
  job: LiveJob<RunState>,
  runId: string,
  { after, sight }: Listener,
): ReadableStream<Uint8Array> {
  const { origin, isQueued } = job.state;
  if (isQueued) job.keepUntil(whileQueueMoves(log, job));
  return job.follow({ after, sight, since: runId === origin.runId ? undefined : runId });
}
