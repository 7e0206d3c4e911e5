// What a log can be asked about runs.

import { ApiError } from "../../api/errors.ts";
import type { Run, RunTrace } from "../../api/types.ts";
import type { Origin } from "../../calls/state.ts";
import { NO_TOOLS } from "../../catalog/agent.ts";
import { stillDeploying } from "../../objects/rpc.ts";
import type { Listener } from "../../runs/feed.ts";
import { spansOf } from "../../runs/spans.ts";
import { endingEvents, isAtRest, type RunStart, type RunState, viewRun } from "../../runs/state.ts";
import { canonicalJson } from "../../util/json.ts";
import type { Awaitable } from "../../util/time.ts";
import type { LiveJob } from "../jobs/job.ts";
import type { FirstEvent } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { JOB_RANGES } from "../storage/store.ts";

export interface StartRequest
  extends Pick<RunStart, "agent" | "input" | "history" | "instructions" | "extraInstructions"> {
  origin: Origin & { runId: string };
  maxTurns?: number;
  withoutTools?: boolean;
}

type Work<T> = (job: LiveJob<RunState>) => Awaitable<T>;
type Events = Promise<ReadableStream<Uint8Array>>;

export const runOperations = {
  startRun: (log: Log, request: StartRequest): Promise<Run> =>
    start(log, request, (job) => viewRun(job.state)),

  awaitRun: (log: Log, request: StartRequest): Promise<Run> =>
    start(log, request, async (job) => {
      await job.until(() => isAtRest(job.state));
      return viewRun(job.state);
    }),

  streamRun: (log: Log, request: StartRequest & Listener): Events =>
    start(log, request, (job) => job.follow(request)),

  runEvents: (log: Log, { runId, ...listener }: { runId: string } & Listener): Events =>
    useRun(log, runId, (job) => job.follow(listener)),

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

export function useRun<T>(log: Log, runId: string, work: Work<T>): Promise<T> {
  const noSuchRun = (): Error => new ApiError("not_found", "There is no such run in this session.");
  return log.use(log.store.getKey(`run:${runId}`), work, noSuchRun);
}

/** The run that is running or waiting. A session has at most one, its latest. */
export function activeRun(log: Log): Run | undefined {
  const last = log.store.lastJob(JOB_RANGES.runs);
  const run = last !== undefined && log.agenda.entry(last) && (log.current(last) as RunState);
  return run && !run.ending ? viewRun(run) : undefined;
}

export function demandNoActiveRun(log: Log): void {
  const { runId, status } = activeRun(log) ?? {};
  if (runId === undefined) return;
  const message = `The session's run ${runId} is ${status}. Wait for it to end, or cancel it.`;
  throw new ApiError("session_busy", message, { runId });
}

function askedOf({ agent, input, history }: Pick<RunStart, "agent" | "input" | "history">): string {
  return canonicalJson([agent, input, history ?? []]);
}

/** Hands `work` a new run, or the one that already has this `runId`. */
function start<T>(log: Log, request: StartRequest, work: Work<T>): Promise<T> {
  const { store, runtime, conversation } = log;
  const { origin, input, history, instructions, maxTurns } = request;
  const key = `run:${origin.runId}`;
  const earlier = store.getKey(key);
  if (earlier !== undefined) {
    return log.use<RunState, T>(earlier, (job) => {
      if (askedOf(job.state) === askedOf(request)) return work(job);
      const message = "This runId or idempotency key was used with another agent or input.";
      throw new ApiError("idempotency_conflict", message);
    });
  }
  demandNoActiveRun(log);

  const agent = runtime.catalog.agents.get(request.agent);
  if (!agent) throw stillDeploying();
  const { definition } = agent;
  const toolset = request.withoutTools ? NO_TOOLS : agent.toolset();
  const own = typeof definition.instructions === "string" ? definition.instructions : undefined;
  const first: FirstEvent = {
    type: "run.started",
    origin,
    key,
    agent: agent.name,
    input,
    history,
    instructions: instructions ?? own,
    extraInstructions: request.extraInstructions,
    steered: instructions === undefined ? undefined : true,
    toolset: toolset.id,
    maxTurns: maxTurns ?? definition.maxTurns ?? runtime.limits.maxTurns,
  };
  const alongside = (): void => conversation.saveToolset(toolset);
  return log.create({ number: store.nextJob(JOB_RANGES.runs), first, alongside }, work);
}
