// `tools/call`, for the direct route and the SDK route alike.
import type { CallToolResult, InputRequiredResult } from "@modelcontextprotocol/server";
import type { JsonObject } from "../api.ts";
import type { DirectCall, Scope } from "../calls/request.ts";
import type { Executor } from "../executor.ts";
import { forwardable } from "../remote/meta.ts";
import { publicError } from "../telemetry.ts";
import { callsGet } from "./calls-get.ts";
import type { Era } from "./protocol.ts";
import { refusalOf, resultOf } from "./result.ts";
import type { McpTool } from "./tools.ts";

export interface ToolRequest extends Pick<DirectCall, "connection" | "onProgress" | "mcp"> {
  /** Left out for `calls_get`. */
  served?: McpTool;
  params: { arguments?: Record<string, unknown>; _meta?: Record<string, unknown> };
  era: Era;
  headers?: Headers;
}

/** Never rejects: whatever goes wrong is a result that the model can read. */
export async function callTool(
  executor: Executor,
  scope: Scope,
  { served, params, era, headers, connection, onProgress, mcp }: ToolRequest,
): Promise<CallToolResult | InputRequiredResult> {
  const meta = params._meta as JsonObject | undefined;
  try {
    if (!served) return await callsGet(executor, scope, params.arguments);
    const call = await executor.call(scope, {
      tool: served.tool,
      input: params.arguments ?? {},
      idempotencyKey:
        meta?.["toolpost/idempotencyKey"] ?? headers?.get("idempotency-key") ?? undefined,
      sessionId: meta?.["toolpost/sessionId"] ?? headers?.get("x-session-id") ?? undefined,
      meta: meta && forwardable(meta),
      connection,
      onProgress,
      mcp,
    });
    if (call.outputType === "input_required") return call.output as InputRequiredResult;
    return await resultOf(call, served, era);
  } catch (error) {
    const fields = { tool: served?.tool.name, traceId: scope.trace.traceId };
    return refusalOf(publicError(error, scope.env, fields));
  }
}
