// The Worker's side of starting work in a log: who may, and which log it belongs in.

import { ApiError } from "../api/errors.ts";
import { checkId } from "../api/names.ts";
import type { Call, Message, Run, RunRequest } from "../api/types.ts";
import { actionsForRun, demand } from "../auth/grants.ts";
import type { DirectCall, Scope } from "../calls/request.ts";
import type { CatalogTool } from "../catalog/catalog-tool.ts";
import { digestOf, randomHex } from "../util/hash.ts";
import { callerLog, sessionLog } from "./addresses.ts";
import { askLog } from "./rpc.ts";
import type { StartRequest } from "./run-operations.ts";
import type { Runtime } from "./runtime.ts";

/** What identical calls have in common. `input` has been coerced. */
export function fingerprintOf({ name }: CatalogTool, input: unknown): string {
  return digestOf([name, input]);
}

/** `held` says that the call has been admitted already, and needs approval. */
export function callInLog(
  { caller, env, trace }: Scope,
  call: DirectCall,
  held = false,
): Promise<Call> {
  const { tool, input, idempotencyKey, batch, meta, onProgress } = call;
  const sessionId =
    call.sessionId === undefined ? undefined : checkId("The session ID", call.sessionId);
  const fingerprint = fingerprintOf(tool, input);
  const given =
    idempotencyKey === undefined
      ? undefined
      : digestOf([checkId("The idempotency key", idempotencyKey), batch?.position]);
  const log =
    sessionId === undefined
      ? callerLog(caller.id, given ?? fingerprint)
      : sessionLog(caller.id, sessionId);
  return askLog(env, log, "call", {
    origin: { log, owner: caller, sessionId, trace, meta },
    call: { tool: tool.name, digest: tool.digest(), input },
    isRead: tool.effect === "read",
    held,
    fingerprint,
    key: `key:${given ?? randomHex(16)}`,
    isKeyed: given !== undefined,
    requestId: batch?.id ?? randomHex(16),
    occurrence: batch?.occurrence ?? 0,
    onProgress: onProgress && (async (update) => onProgress(update)),
  });
}

export interface NewRun extends Omit<RunRequest, "mode"> {
  /** Left out, the run gets a new session, whose ID follows from `runId` if that is given. */
  sessionId?: string;
  /** Text messages that come before the input. */
  history?: Message[];
}

/** The three ways to start a run. Repeating a `runId` in any of them gives the run that has it. */
export interface RunStarter {
  sessionId: string;
  runId: string;
  background(): Promise<Run>;
  /** Resolves when the run ends or waits. */
  wait(): Promise<Run>;
  /** Its events after number `after`, as SSE. */
  stream(after?: number): Promise<ReadableStream<Uint8Array>>;
}

/** Throws unless the agent exists and the caller may run it so. */
export function prepareRun(
  { catalog }: Runtime,
  { caller, env, trace }: Scope,
  run: NewRun,
): RunStarter {
  const { input, history, instructions, maxTurns, context, meta } = run;
  const agent = catalog.agents.get(run.agent);
  const steeredTools = instructions === undefined ? [] : agent?.tools.keys();
  for (const action of actionsForRun(run.agent, steeredTools)) demand(caller, action);
  if (!agent) throw new ApiError("not_found", `There is no agent named "${run.agent}".`);

  const runId = checkId("runId", run.runId ?? `run_${randomHex(12)}`);
  const sessionId = checkId(
    "The session ID",
    run.sessionId ?? `session_${digestOf(runId).slice(0, 24)}`,
  );
  const log = sessionLog(caller.id, sessionId);
  const origin = { log, owner: caller, sessionId, runId, trace, context, meta };
  const request: StartRequest = {
    origin,
    agent: agent.name,
    input,
    history,
    instructions,
    maxTurns,
  };
  return {
    sessionId,
    runId,
    background: () => askLog(env, log, "startRun", request),
    wait: () => askLog(env, log, "awaitRun", request),
    stream: (after = 0) => askLog(env, log, "streamRun", { ...request, after }),
  };
}
