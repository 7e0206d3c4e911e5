// A logged call as an MCP task. The call is all that is stored, and its ID is the task's.

import type { CallToolResult } from "@modelcontextprotocol/server";
import type { DetailedTask, Task } from "@modelcontextprotocol/server/ext/tasks";
import { ApiError, libraryCodeOf } from "../../api/errors.ts";
import type { CallDetail } from "../../api/types.ts";
import type { CatalogTool } from "../../catalog/compile-tool.ts";
import { INTERNAL_ERROR } from "../json-rpc.ts";
import type { Endpoint } from "./endpoint.ts";
import {
  directionsTo,
  type Replies,
  requestsFor,
  takeReplies,
  unlessSettled,
  waitingForCaller,
} from "./owner.ts";
import type { Host, McpScope } from "./protocol.ts";
import { refusalOf, reportOf, resultOf, standingOf } from "./result.ts";

/** A logged call that takes longer than this becomes a task. */
const TASK_AFTER_MS = 750;

/** Hosts wait this long for an answer. It is a tool's default `timeout`. */
const LONGEST_PLAIN_READ_MS = 30_000;

const POLL_MS = { running: 1000, waiting: 5000 };

/** The SDK's types let a tool answer with a task only as a result that has no content yet. */
type TaskHandle = CallToolResult & Task & { resultType: "task" };

/** How to make a call of which the client will take a task. */
export function asTask(
  { definition }: CatalogTool,
  { executor }: Endpoint,
): { patienceMs: number; isLogged: boolean } {
  const { task, timeout = executor.limits.toolTimeoutMs, mcp } = definition;
  // Storing a read would cost far more than most reads do, so only one that may outlast a host is.
  const isSlow = timeout > LONGEST_PLAIN_READ_MS && !mcp;
  return { patienceMs: TASK_AFTER_MS, isLogged: isSlow || task === "required" };
}

/** Nothing if the caller has no such task. */
export async function readTask(
  endpoint: Endpoint,
  scope: McpScope,
  taskId: string,
  host: Host,
): Promise<DetailedTask | undefined> {
  const own = await ownCall(endpoint, scope, taskId);
  if (!own) return undefined;
  const { createdAt } = own;
  const task = { taskId, createdAt, lastUpdatedAt: own.updatedAt, ttlMs: null };
  const completed = (result: CallToolResult): DetailedTask => ({
    ...task,
    status: "completed",
    result: { ...result, resultType: "complete" },
  });
  const call = await endpoint.executor.calls.orFirstCall(scope, own).catch(asRefusal);
  if (call instanceof ApiError) return completed(refusalOf(call));

  const code = call.status === "error" && call.error && libraryCodeOf(call.error);
  if (code === "cancelled") return { ...task, status: "cancelled" };
  if (code === "internal") {
    return {
      ...task,
      status: "failed",
      error: { code: INTERNAL_ERROR, message: standingOf(call) },
    };
  }
  if (call.status === "ok" || call.status === "error") {
    const served = endpoint.findTool(scope.caller, call.tool);
    return completed(served ? resultOf(call, served, "modern") : reportOf(call));
  }

  const waiting = await waitingForCaller(endpoint.executor, scope, call);
  const inputRequests = requestsFor(waiting, scope, host);
  const open = {
    ...task,
    statusMessage: [standingOf(call), ...directionsTo(waiting, scope)].join(" "),
    pollIntervalMs: call.status === "running" || call.child ? POLL_MS.running : POLL_MS.waiting,
  };
  return inputRequests
    ? ({ ...open, status: "input_required", inputRequests } as DetailedTask)
    : { ...open, status: "working" };
}

/** The answer to `tools/call`, which holds neither a result nor requests. */
export function handleOf(task: DetailedTask): TaskHandle {
  const { result, error, inputRequests, ...rest } = task as Task & Record<string, unknown>;
  return { ...rest, resultType: "task", content: [] };
}

/** These two give false if the caller has no such task. */
export async function updateTask(
  endpoint: Endpoint,
  scope: McpScope,
  taskId: string,
  replies: Replies,
): Promise<boolean> {
  const { executor } = endpoint;
  const own = await ownCall(endpoint, scope, taskId);
  const call = own && (await executor.calls.orFirstCall(scope, own).catch(asRefusal));
  if (call && !(call instanceof ApiError)) {
    await takeReplies(executor, scope, await waitingForCaller(executor, scope, call), replies);
  }
  return own !== undefined;
}

export async function cancelTask(
  endpoint: Endpoint,
  scope: McpScope,
  taskId: string,
): Promise<boolean> {
  const own = await ownCall(endpoint, scope, taskId);
  if (own) await endpoint.executor.calls.cancel(scope, taskId).catch(unlessSettled);
  return own !== undefined;
}

/** An approver or an auditor may read the call, but the task is its caller's alone. */
async function ownCall(
  { executor }: Endpoint,
  scope: McpScope,
  callId: string,
): Promise<CallDetail | undefined> {
  try {
    const call = await executor.calls.read(scope, callId);
    return call.owner === scope.caller.id && call.runId === undefined ? call : undefined;
  } catch (error) {
    if (error instanceof ApiError && error.code === "not_found") return undefined;
    throw error;
  }
}

/** A repeat of a call that is in progress, or was made, ends as the refusal that names that call. */
function asRefusal(error: unknown): ApiError {
  if (error instanceof ApiError && error.details?.callId) return error;
  throw error;
}
