// `tools/call`, for the direct route and the SDK route alike.
import type { CallToolResult, InputRequiredResult, Tool } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import { CALLS_GET } from "../../api/names.ts";
import type { JsonObject } from "../../api/types.ts";
import type { Scope } from "../../catalog/context.ts";
import type { DirectCall } from "../../executor/calls.ts";
import type { Executor } from "../../executor/executor.ts";
import { publicError } from "../../telemetry/log.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import type { Era } from "./protocol.ts";
import { explain, metaOf, outputOf, refusalOf, resultOf, text, textBeyond } from "./result.ts";
import type { McpTool } from "./tools.ts";

export interface ToolRequest
  extends Pick<DirectCall, "connection" | "requestId" | "onProgress" | "mcp"> {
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
  { served, params, era, headers, connection, requestId, onProgress, mcp }: ToolRequest,
): Promise<CallToolResult | InputRequiredResult> {
  const meta = params._meta as JsonObject | undefined;
  try {
    if (!served) return await callsGet(executor, scope, params.arguments);
    const call = await executor.calls.make(scope, {
      tool: served.tool,
      input: params.arguments ?? {},
      idempotencyKey:
        meta?.["toolpost/idempotencyKey"] ?? headers?.get("idempotency-key") ?? undefined,
      sessionId: meta?.["toolpost/sessionId"] ?? headers?.get("x-session-id") ?? undefined,
      meta: meta && forwardable(meta),
      connection,
      // Only the 2025 revisions cancel by ID. Later ones close the connection.
      requestId: era === "legacy" ? requestId : undefined,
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

// The built-in tool with which a model follows up a call that had to wait.

export const CALLS_GET_LISTING: Tool = {
  name: CALLS_GET,
  description:
    "Read the outcome of an earlier call that was pending, running or unknown. Use this instead of repeating the call.",
  inputSchema: {
    type: "object",
    properties: { callId: { type: "string", description: "From the earlier call's result." } },
    required: ["callId"],
  },
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
};

/** Reading succeeds whatever became of the call, so the result is no error. */
export async function callsGet(
  executor: Executor,
  scope: Scope,
  { callId }: Record<string, unknown> = {},
): Promise<CallToolResult> {
  if (typeof callId !== "string") throw new ApiError("invalid_input", "callId must be a string.");
  const call = await executor.calls.read(scope, callId.trim());
  const { tool, status, error, decision } = call;
  const {
    blocks = [],
    value: output,
    problem: outputError,
  } = status === "ok" ? outputOf(call) : {};
  const lines = [
    `${status === "error" ? "The call failed. " : ""}${explain({ ...call, outputError })}`,
  ];
  if (call.decisions?.some(({ originalInput }) => originalInput !== undefined)) {
    lines.push(`The approver changed its input to ${JSON.stringify(call.input)}.`);
  }
  const summary = text(lines.join(" "));
  const state = { callId: call.callId, tool, status, output, outputError, error, decision };
  const told = textBeyond(output, blocks) ? [summary, ...blocks] : [summary];
  return {
    content: [summary, ...blocks],
    structuredContent: { ...state, ...textBeyond(null, told) },
    _meta: metaOf(call),
  };
}
