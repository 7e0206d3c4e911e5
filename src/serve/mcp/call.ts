// `tools/call`, for the direct route and the SDK route alike.
import type { CallToolResult, InputRequiredResult } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import type { Call, JsonObject } from "../../api/types.ts";
import type { DirectCall } from "../../executor/calls.ts";
import { publicError } from "../../telemetry/log.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import type { Endpoint } from "./endpoint.ts";
import {
  directionsTo,
  REPLY_PATIENCE_MS,
  type Replies,
  requestsFor,
  takeReplies,
  waitingForCaller,
} from "./owner.ts";
import { CALL_STATE, type Era, type Host, type McpScope } from "./protocol.ts";
import { refusalOf, reportOf, resultOf } from "./result.ts";
import { asTask, handleOf, readTask } from "./tasks.ts";
import type { McpTool } from "./tools.ts";

/** Most hosts give up on a request after a minute. */
const AGENT_PATIENCE_MS = 45_000;

export interface ToolRequest
  extends Pick<DirectCall, "connection" | "requestId" | "onProgress" | "mcp" | "takesUnparsed"> {
  /** Left out for `calls_get`. */
  served?: McpTool;
  params: { arguments?: Record<string, unknown>; _meta?: Record<string, unknown> };
  era: Era;
  host: Host;
  headers?: Headers;
  /** The host has put this call's questions to the person, and is back with the replies. */
  returning?: { callId: string; replies: Replies };
}

/** Never rejects: whatever goes wrong is a result that the model can read. */
export async function callTool(
  endpoint: Endpoint,
  scope: McpScope,
  request: ToolRequest,
): Promise<CallToolResult | InputRequiredResult> {
  const { served, era, host, returning } = request;
  try {
    const call = await callFor(endpoint, scope, request);
    if (call.outputType === "input_required") return call.output as InputRequiredResult;
    let directions: string[] = [];
    if (call.status !== "ok" && call.status !== "error") {
      const task =
        served && host.takesTasks && (await readTask(endpoint, scope, call.callId, host));
      if (task) return handleOf(task);
      const waiting = await waitingForCaller(endpoint.executor, scope, call);
      const inputRequests = requestsFor(waiting, scope, host, returning?.replies);
      if (inputRequests)
        return {
          resultType: "input_required",
          inputRequests,
          requestState: CALL_STATE + call.callId,
        };
      directions = directionsTo(waiting, scope);
    }
    return served ? resultOf(call, served, era, directions) : reportOf(call, directions);
  } catch (error) {
    const fields = { tool: served?.tool.name, traceId: scope.trace.traceId };
    return refusalOf(publicError(error, scope.env, fields));
  }
}

/** Makes the call, or reads the one that the request is about. */
function callFor(endpoint: Endpoint, scope: McpScope, request: ToolRequest): Promise<Call> {
  const { served, params, era, host, headers, connection, requestId, onProgress, mcp } = request;
  const { calls } = endpoint.executor;
  if (request.returning) return afterReplies(endpoint, scope, served, request.returning);
  if (!served) {
    const callId = params.arguments?.callId;
    if (typeof callId !== "string") throw new ApiError("invalid_input", "callId must be a string.");
    return calls.readAfterAgent(scope, callId.trim(), AGENT_PATIENCE_MS);
  }
  const meta = params._meta as JsonObject | undefined;
  const call: DirectCall = {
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
    takesUnparsed: request.takesUnparsed,
    agentPatienceMs: host.takesTasks
      ? undefined
      : served.tool.definition.agent && AGENT_PATIENCE_MS,
  };
  if (!host.takesTasks) return calls.make(scope, call);
  // A repeat of a call that is still running can be given that call's task.
  return calls.make(scope, { ...call, ...asTask(served.tool, endpoint) }).catch((error) => {
    if (!(error instanceof ApiError && error.code === "in_progress")) throw error;
    return calls.read(scope, error.details?.callId as string);
  });
}

async function afterReplies(
  { executor }: Endpoint,
  scope: McpScope,
  served: McpTool | undefined,
  { callId, replies }: NonNullable<ToolRequest["returning"]>,
): Promise<Call> {
  const call = await executor.calls.read(scope, callId);
  if (served && served.tool.name !== call.tool) {
    throw new ApiError("invalid_request", "This requestState is from a call of another tool.");
  }
  await takeReplies(executor, scope, await waitingForCaller(executor, scope, call), replies);
  // A host that gave up on `calls_get` would repeat nothing, so that can wait longer.
  return executor.calls.readAfterAgent(
    scope,
    callId,
    served ? REPLY_PATIENCE_MS : AGENT_PATIENCE_MS,
  );
}
