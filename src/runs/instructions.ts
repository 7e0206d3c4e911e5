import type { Caller } from "../auth/grants.ts";
import type { CatalogAgent } from "../catalog/catalog-agent.ts";
import { ToolError } from "../catalog/tool.ts";
import { logException, redact } from "../telemetry/log.ts";
import { traceparentOf } from "../telemetry/trace.ts";
import { TimeoutError, within } from "../util/time.ts";
import { failure } from "./ending.ts";
import type { Ending } from "./events.ts";
import type { Runner } from "./runner.ts";

/** Asks the agent's `instructions` function, and stores its answer for the rest of the run. */
export async function fetchInstructions(
  runner: Runner,
  { definition }: CatalogAgent,
  caller: Caller,
): Promise<Ending | undefined> {
  // A failure ends the run, and that fires the signal.
  const { env, limits, signal } = runner;
  const { sessionId = "", runId = "", trace, context, meta = {} } = runner.state.origin;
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

  let instructions: string;
  try {
    runner.slice.spend();
    instructions = await within(
      limits.toolTimeoutMs,
      typeof source === "string" ? source : source(ctx),
    );
    if (typeof instructions !== "string") throw new ToolError("They are not text.");
  } catch (error) {
    const isPublic = error instanceof ToolError || error instanceof TimeoutError;
    if (!isPublic && !signal.aborted) {
      logException(error, env, { sessionId, runId, traceId: trace.traceId });
    }
    const reason = isPublic ? redact(error.message, env) : "The Worker's log has the cause.";
    const code =
      error instanceof ToolError && error.code !== "tool_error"
        ? error.code
        : "instructions_failed";
    return failure(code, `The agent's instructions could not be had. ${reason}`);
  }
  if (!signal.aborted) runner.append({ type: "run.instructed", instructions });
  return undefined;
}
