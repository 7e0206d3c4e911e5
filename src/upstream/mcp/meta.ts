import type { JsonObject } from "../../api/types.ts";
import type { ToolContext } from "../../catalog/context.ts";
import { ToolError } from "../../catalog/tool.ts";
import { logException } from "../../telemetry/log.ts";
import type { Awaitable } from "../../util/time.ts";

/** Keys that belong to one hop: ours, and those that the protocol reserves. */
const RESERVED =
  /^(progressToken$|traceparent$|toolpost\/|([\w-]+\.)?(modelcontextprotocol|mcp)(\.[\w.-]+)?\/)/i;

/** The part of a caller's `_meta` that may go on to another server. */
export function forwardable(meta: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(meta).filter(([key]) => !RESERVED.test(key)));
}

/** A call's `_meta`. Throws only a `ToolError`, since nothing has been sent yet. */
export async function metaFor(
  ctx: ToolContext,
  own?: (ctx: ToolContext) => Awaitable<JsonObject>,
): Promise<JsonObject> {
  try {
    return { ...forwardable(ctx.meta), ...(await own?.(ctx)) };
  } catch (error) {
    if (error instanceof ToolError) throw error;
    const { env, callId, tool, traceId } = ctx;
    logException(error, env, { callId, tool, traceId });
    const message = `The meta function failed; the Worker's log has the cause under ${callId}.`;
    throw new ToolError(message, { code: "internal" });
  }
}
