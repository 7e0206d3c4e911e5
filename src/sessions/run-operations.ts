// What a log can be asked about runs.

import { ApiError } from "../api/errors.ts";
import type { Run, Span } from "../api/types.ts";
import type { Origin } from "../calls/ledger.ts";
import { endingEvents } from "../runs/ending.ts";
import type { FirstEvent, RunStart } from "../runs/events.ts";
import { spansOf } from "../runs/spans.ts";
import { isAtRest, type RunJob, viewRun } from "../runs/state.ts";
import { streamEvents } from "./event-stream.ts";
import type { Job } from "./job.ts";
import type { Log } from "./log.ts";
import { stillDeploying } from "./rpc.ts";
import { SHELF } from "./store.ts";
import { saveToolset } from "./toolsets.ts";

export interface StartRequest
  extends Pick<RunStart, "agent" | "input" | "history" | "instructions"> {
  origin: Origin & { runId: string };
  maxTurns?: number;
}

type RunQuery = { runId: string };

export type LiveRun = Job & { state: RunJob };

export const runOperations = {
  startRun: (log: Log, request: StartRequest): Run => viewRun(start(log, request).state),

  awaitRun(log: Log, request: StartRequest): Promise<Run> {
    const job = start(log, request);
    return log.use(job, async () => {
      await job.until(() => isAtRest(job.state));
      return viewRun(job.state);
    });
  },

  streamRun: (log: Log, request: StartRequest & { after: number }): ReadableStream<Uint8Array> =>
    streamEvents(start(log, request), request.after),

  runEvents: (log: Log, query: RunQuery & { after: number }): ReadableStream<Uint8Array> =>
    streamEvents(findRun(log, query), query.after),

  readRun: (log: Log, query: RunQuery): Run => viewRun(findRun(log, query).state),

  cancelRun(log: Log, query: RunQuery): Run {
    const job = findRun(log, query);
    job.append(...endingEvents(job.state, { status: "cancelled" }));
    return viewRun(job.state);
  },

  readTrace(log: Log, query: RunQuery): { traceId: string; spans: Span[] } {
    const { state } = findRun(log, query);
    return { traceId: state.origin.trace.traceId, spans: spansOf(state) };
  },
};

function findRun(log: Log, { runId }: RunQuery): LiveRun {
  const job = log.open(log.store.lookup(`run:${runId}`));
  if (!job) throw new ApiError("not_found", "There is no such run in this session.");
  return job as LiveRun;
}

/** The run that is running or waiting. A session has at most one, its latest. */
export function activeRun(log: Log): LiveRun | undefined {
  const last = log.store.lastJob(SHELF.runs);
  const job =
    last !== undefined && log.agenda.entry(last) ? (log.open(last) as LiveRun) : undefined;
  return job?.state.run.ending ? undefined : job;
}

export function sessionBusy({ state }: LiveRun): ApiError {
  const { runId, status } = viewRun(state);
  const message = `The session's run ${runId} is ${status}. Wait for it to end, or cancel it.`;
  return new ApiError("session_busy", message, { runId });
}

function start(
  log: Log,
  { origin, agent: name, input, history, instructions, maxTurns }: StartRequest,
): LiveRun {
  const { store, runtime } = log;
  const key = `run:${origin.runId}`;
  const repeated = log.open(store.lookup(key));
  if (repeated) return repeated as LiveRun;
  const active = activeRun(log);
  if (active) throw sessionBusy(active);

  const agent = runtime.catalog.agents.get(name);
  if (!agent) throw stillDeploying();
  const { definition } = agent;
  const toolset = agent.toolset();
  const own = typeof definition.instructions === "string" ? definition.instructions : undefined;
  const run: RunStart = {
    agent: name,
    input,
    history,
    instructions: instructions ?? own,
    steered: instructions === undefined ? undefined : true,
    toolset: toolset.id,
    maxTurns: maxTurns ?? definition.maxTurns ?? runtime.limits.maxTurns,
  };
  const first: FirstEvent = { type: "run.started", origin, key, ...run };
  return log.create(store.nextJob(SHELF.runs), first, () => saveToolset(store, toolset)) as LiveRun;
}
