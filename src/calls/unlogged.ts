import type { Limits } from "../api/limits.ts";
import type { Call } from "../api/types.ts";
import type { Hooks } from "../catalog/hooks.ts";
import { logLine } from "../telemetry/log.ts";
import { traceparentOf } from "../telemetry/trace.ts";
import { randomHex } from "../util/hash.ts";
import { hooksFor } from "./invocation.ts";
import { CANCELLED, type Outcome } from "./outcome.ts";
import { runPipeline } from "./pipeline.ts";
import type { DirectCall, Scope } from "./request.ts";

/** Runs a direct read where the request is, with no Durable Object, unless it must wait. */
export async function runUnlogged(
  { hooks, limits }: { hooks: Hooks; limits: Limits },
  { caller, env, trace }: Scope,
  { tool, batch, meta = {}, connection, onProgress = ignore, mcp }: DirectCall,
  input: unknown,
): Promise<Call | "needs_approval"> {
  const callId = `call_${randomHex(16)}`;
  const { traceId } = trace;
  const startedAt = Date.now();
  // Looking at the signal is dear, so only a call that has queued in its batch does.
  const hasQueued = batch !== undefined && batch.position >= limits.concurrency;
  if (hasQueued && connection?.signal.aborted) {
    return { callId, tool: tool.name, status: "error", error: CANCELLED, traceId };
  }
  const result = await runPipeline(
    {
      tool,
      hooks: hooksFor(tool, hooks),
      limits,
      trace,
      cancel: connection,
      ctx: {
        env,
        caller,
        tool: tool.name,
        callId,
        traceId,
        traceparent: traceparentOf(trace),
        meta,
        progress: onProgress,
        mcp: tool.definition.mcp ? mcp : undefined,
      },
    },
    input,
  );
  if (result.status === "pending") return "needs_approval";
  const call: Call = { callId, tool: tool.name, ...(result as Outcome), traceId };
  logCall(call, caller.id, startedAt);
  return call;
}

export function logCall(call: Call, caller: string, startedAt: number): void {
  const { callId, tool, status, sessionId, runId, traceId } = call;
  const code = (call.error ?? call.outputError)?.code;
  const ms = Date.now() - startedAt;
  logLine({ event: "call", callId, tool, status, code, caller, sessionId, runId, traceId, ms });
}

function ignore(): void {}
