import type { Caller } from "../auth/grants.ts";
import type { CatalogAgent } from "../catalog/catalog-agent.ts";
import { ToolError } from "../catalog/tool.ts";
import { logException, redact } from "../telemetry.ts";
import { traceparentOf } from "../trace.ts";
import { failure } from "./ending.ts";
import type { Runner } from "./runner.ts";
import type { Ending } from "./state.ts";

/** Asks the agent's `instructions` function, and stores its answer for the rest of the run. */
export async function fetchInstructions(
  runner: Runner,
  { definition }: CatalogAgent,
  caller: Caller,
): Promise<Ending | undefined> {
  const { env, limits } = runner;
  const { sessionId = "", runId = "", trace, context, meta = {} } = runner.state.origin;
  const timeout = new AbortController();
  const timer = setTimeout(() => {
    timeout.abort(new ToolError(`No answer came within ${limits.toolTimeoutMs} ms.`));
  }, limits.toolTimeoutMs);
  const signal = AbortSignal.any([runner.signal, timeout.signal]);
  const aborted = new Promise<never>((_, reject) =>
    signal.addEventListener("abort", () => reject(signal.reason)),
  );

  let instructions: string;
  try {
    runner.slice.spend();
    const ctx = {
      env,
      caller,
      sessionId,
      runId,
      traceparent: traceparentOf(trace),
      context,
      meta,
      signal,
    };
    const source = definition.instructions;
    instructions = await Promise.race([typeof source === "string" ? source : source(ctx), aborted]);
    if (typeof instructions !== "string") throw new ToolError("They are not text.");
  } catch (error) {
    const known = error instanceof ToolError;
    if (!known && !signal.aborted)
      logException(error, env, { sessionId, runId, traceId: trace.traceId });
    const reason = known ? redact(error.message, env) : "The Worker's log has the cause.";
    const code = known && error.code !== "tool_error" ? error.code : "instructions_failed";
    return failure(code, `The agent's instructions could not be had. ${reason}`);
  } finally {
    clearTimeout(timer);
  }
  if (!runner.signal.aborted) runner.append({ type: "run.instructed", instructions });
  return undefined;
}
