import type { JsonObject } from "../../api/types.ts";
import type { ToolContext } from "../../catalog/context.ts";
import { LibraryError, ToolError } from "../../catalog/tool.ts";
import { logException } from "../../telemetry/log.ts";
import type { Awaitable } from "../../util/time.ts";

/** Keys that belong to one hop: ours, and those that the protocol reserves. */
const RESERVED =
  /^(progressToken$|traceparent$|toolpost\/|([\w-]+\.)?(modelcontextprotocol|mcp)(\.[\w.-]+)?\/)/i;

/** The part of a caller's `_meta` that may go on to another server. */
export function forwardable(meta: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(meta).filter(([key]) => !RESERVED.test(key)));
}

/**
 * What a server is sent of `ctx.meta`. A run's was written for its tools. An MCP host adds its own
 * to every request, such as where its user is, so of that only the `listed` keys go.
 */
export function forwarded(
  { meta, runId }: Pick<ToolContext, "meta" | "runId">,
  listed: readonly string[],
): JsonObject {
  const entries = Object.entries(forwardable(meta));
  return Object.fromEntries(entries.filter(([key]) => runId || listed.includes(key)));
}

/** A call's `_meta`. Throws only a `ToolError`, since nothing has been sent yet. */
export async function metaFor(
  ctx: ToolContext,
  listed: readonly string[],
  own?: (ctx: ToolContext) => Awaitable<JsonObject>,
): Promise<JsonObject> {
  try {
    return { ...forwarded(ctx, listed), ...(await own?.(ctx)) };
  } catch (error) {
    if (error instanceof ToolError) throw error;
    const { env, callId, tool, traceId } = ctx;
    logException(error, env, { callId, tool, traceId }, [ctx.context, ctx.meta]);
    const message = `The meta function failed; the Worker's log has the cause under ${callId}.`;
    throw new LibraryError(message, { code: "internal" });
  }
}
