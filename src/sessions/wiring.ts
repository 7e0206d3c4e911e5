// Gives the pipeline and the agent loop their view of a job.

import { actionsForRun, type Caller, may } from "../auth/grants.ts";
import { hooksFor, type Invocation } from "../calls/invocation.ts";
import type { Ledger } from "../calls/ledger.ts";
import type { CallRecord } from "../calls/record.ts";
import type { Runner } from "../runs/runner.ts";
import type { RunJob } from "../runs/state.ts";
import { extendWindow, type Window } from "../runs/window.ts";
import { childSpan, traceparentOf } from "../telemetry/trace.ts";
import { within } from "../util/time.ts";
import { newCallId } from "./addresses.ts";
import { resultSource } from "./history.ts";
import type { Job } from "./job.ts";
import { logFault } from "./job-lines.ts";
import type { Log } from "./log.ts";
import { windowBefore } from "./past.ts";
import { nextTryAt, pausedUntil } from "./slice.ts";
import { contractsOf } from "./toolsets.ts";

export function ledgerOf(log: Log, job: Job): Ledger {
  return {
    limits: log.runtime.limits,
    open: job.state.open,
    append: job.append,
    changed: job.changed,
    notify: job.notify,
    durable: () => log.ctx.storage.sync(),
    bind: (call) => bind(log, job, call),
    vouch() {
      job.owner ??= vouch(log, job).catch((error: unknown) => {
        logFault(error, log.env, job.state);
        job.slice = pausedUntil(
          nextTryAt(job.state.updatedAt, log.runtime.limits.retryDelayMs * 4),
        );
        return "later" as const;
      });
      return job.owner;
    },
    hold: (work) => log.hold(job, work),
    slice: { hasRoom: () => job.slice.hasRoom(), spend: () => job.slice.spend() },
  };
}

export function runnerOf(log: Log, job: Job, state: RunJob): Runner {
  const { catalog, models } = log.runtime;
  const agent = catalog.agents.get(state.run.agent);
  let contracts: ReturnType<Runner["contracts"]> | undefined;
  let past: Window | undefined;
  return {
    ...ledgerOf(log, job),
    state,
    env: log.env,
    models,
    agent,
    signal: job.cancel.signal,
    append: job.append,
    say: job.say,
    newCallId: () => newCallId(state.origin.log, job.number),
    contracts() {
      contracts ??= contractsOf(log.store, state.run.toolset, agent);
      return contracts;
    },
    window() {
      past ??= windowBefore(log, job.number);
      return extendWindow(past, [[job.number, state]], resultSource(log));
    },
  };
}

function bind({ runtime, env }: Log, job: Job, call: CallRecord): Invocation | undefined {
  const { run, origin } = job.state;
  const agent = run && runtime.catalog.agents.get(run.agent);
  const tool = run ? agent?.tools.get(call.tool) : runtime.catalog.find(call.tool);
  if (tool?.digest() !== call.digest) return undefined;
  const trace = run ? childSpan(origin.trace, call.callId) : origin.trace;
  return {
    tool,
    hooks: hooksFor(tool, runtime.hooks, agent?.definition.hooks),
    limits: runtime.limits,
    trace,
    cancel: job.cancel,
    ctx: {
      env,
      caller: origin.owner,
      tool: tool.name,
      callId: call.callId,
      sessionId: origin.sessionId,
      runId: origin.runId,
      traceId: trace.traceId,
      traceparent: traceparentOf(trace),
      context: origin.context,
      meta: origin.meta ?? {},
      progress: (update) => job.onProgress?.(update),
    },
  };
}

async function vouch({ runtime, env, store }: Log, { state }: Job): Promise<Caller | undefined> {
  const { run, origin, calls } = state;
  const owner = await within(runtime.limits.toolTimeoutMs, runtime.auth.refresh(origin.owner, env));
  if (!owner) return undefined;
  const steered = run?.steered ? contractsOf(store, run.toolset).map(({ tool }) => tool) : [];
  const needed = run
    ? actionsForRun(run.agent, steered)
    : Array.from(calls.values(), ({ tool }) => `call:${tool}` as const);
  return needed.every((action) => may(owner, action)) ? owner : undefined;
}
