// A call as an MCP result. Its text is written for the model that made the call.
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { ApiError } from "../../api/errors.ts";
import { CALLS_GET } from "../../api/names.ts";
import type { Call, Failure } from "../../api/types.ts";
import type { Content, ContentBlock } from "../../catalog/content.ts";
import { isObject } from "../../util/json.ts";
import type { Era } from "./protocol.ts";
import { isWrapped, type McpTool, OUTPUT_ERROR } from "./tools.ts";

/** A successful call's output. `problem` says why there is no `value`. */
interface Output {
  blocks: ContentBlock[];
  value?: unknown;
  problem?: Failure;
}

export async function resultOf(call: Call, served: McpTool, era: Era): Promise<CallToolResult> {
  const _meta = metaOf(call);
  if (call.status !== "ok") return { content: [text(explain(call))], isError: true, _meta };

  const { tool, outputSchema } = served;
  let { blocks, value, problem } = outputOf(call);
  if (problem && tool.effect === "read") {
    return resultOf({ ...call, status: "error", error: problem }, served, era);
  }
  if (!problem && !(await served.fits(value ?? null))) {
    problem = {
      code: "output_replaced",
      message: "The output was replaced, and no longer fits its schema.",
    };
  }
  if (problem) {
    value = { [OUTPUT_ERROR]: problem };
    if (tool.effect !== "read")
      blocks = [text(explain({ ...call, outputError: problem })), ...blocks];
  }
  if (value === undefined && !outputSchema) return { content: blocks, _meta };
  const wraps = outputSchema ? isWrapped(outputSchema, era) : era === "legacy" && !isObject(value);
  value ??= null;
  return { content: blocks, structuredContent: wraps ? { result: value } : value, _meta };
}

export function outputOf({ output, outputType, outputError }: Call): Output {
  if (outputError) return { blocks: [], problem: outputError };
  if (outputType !== "content") {
    const shown = typeof output === "string" ? output : JSON.stringify(output ?? null);
    return { blocks: [text(shown)], value: output };
  }
  const { content, metadata } = output as Content;
  return { blocks: content, value: metadata };
}

/** What became of the call, and what the model should do about it. */
export function explain({ callId, tool, status, error, outputError }: Call): string {
  const call = `Call ${callId} of ${tool}`;
  const follow = `Do not repeat it. To learn its outcome later, use ${CALLS_GET} with {"callId":"${callId}"}.`;
  switch (status) {
    case "pending":
      return `pending: ${call} has not run. It is waiting for a person to approve it. ${follow}`;
    case "running":
      return `running: ${call} has not finished. ${follow}`;
    case "unknown":
      return `unknown: ${call} gave no answer (${error?.code}), so it may or may not have taken effect. ${follow}`;
    case "error":
      return `${error?.code}: ${error?.message}`;
    case "ok":
      return outputError
        ? `ok: ${call} completed and the change was made. Do not repeat it. Only its output is affected (${outputError.code}): ${outputError.message}`
        : `ok: ${call} completed.`;
  }
}

/** The executor made no call. A repeat of one that is in progress names that call. */
export function refusalOf({ code, message, details }: ApiError): CallToolResult {
  const callId = details?.callId;
  if (!callId) return { content: [text(`${code}: ${message}`)], isError: true };
  const advice = `Do not repeat it. To learn its outcome, use ${CALLS_GET} with {"callId":"${callId}"}.`;
  return {
    content: [text(`${code}: ${message} ${advice}`)],
    isError: true,
    _meta: { "toolpost/callId": callId, "toolpost/status": "running" },
  };
}

export function metaOf({ callId, status, traceId }: Call): Record<string, string> {
  return { "toolpost/callId": callId, "toolpost/status": status, "toolpost/traceId": traceId };
}

export function text(text: string): ContentBlock {
  return { type: "text", text };
}
