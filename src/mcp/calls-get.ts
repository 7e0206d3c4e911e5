// The built-in tool with which a model follows up a call that had to wait.
import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import type { Scope } from "../calls/request.ts";
import { CALLS_GET } from "../catalog/names.ts";
import { ApiError } from "../errors.ts";
import type { Executor } from "../executor.ts";
import { explain, metaOf, outputOf, text } from "./result.ts";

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
  const call = await executor.readCall(scope, callId.trim());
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
  return {
    content: [text(lines.join(" ")), ...blocks],
    structuredContent: { callId: call.callId, tool, status, output, outputError, error, decision },
    _meta: metaOf(call),
  };
}
