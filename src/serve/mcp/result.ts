// A call as an MCP result. Its text is written for the model that made the call.

import type { CallToolResult } from "@modelcontextprotocol/server";
import { type ApiError, failureOf, UNFINISHED } from "../../api/errors.ts";
import { CALLS_GET } from "../../api/names.ts";
import { describeNextPage } from "../../api/next-page.ts";
import type { Call, CallDetail, Failure } from "../../api/types.ts";
import { MAX_DEPTH } from "../../calls/outcome.ts";
import type { Content, ContentBlock } from "../../catalog/content.ts";
import { canonicalJson, isDeeperThan, isObject, parseOr, Unparsed } from "../../util/json.ts";
import type { Era } from "./protocol.ts";
import { isWrapped, type McpTool, OUTPUT_ERROR, TEXT } from "./tools.ts";

/** A successful call's output. `problem` says why there is no `value`. */
interface Output {
  blocks: ContentBlock[];
  value?: unknown;
  problem?: Failure;
}

export function resultOf(
  call: Call,
  served: McpTool,
  era: Era,
  directions: string[] = [],
): CallToolResult {
  const _meta = metaOf(call);
  if (call.status !== "ok" || failureOf(call))
    return { content: [text([explain(call), ...directions].join(" "))], isError: true, _meta };

  const { tool, outputSchema } = served;
  const needsWrapping = (isAnObject: boolean): boolean =>
    outputSchema ? isWrapped(outputSchema, era) : era === "legacy" && !isAnObject;
  if (call.output instanceof Unparsed) {
    const { json } = call.output;
    const structuredContent = needsWrapping(json.startsWith("{"))
      ? new Unparsed(`{"result":${json}}`)
      : call.output;
    return { content: [text(json)], structuredContent, _meta };
  }
  let { blocks, value, problem } = outputOf(call);
  if (problem && tool.effect === "read") {
    return resultOf({ ...call, status: "error", error: problem }, served, era);
  }
  if (!problem && !served.fits(value ?? null)) {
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
  const wraps = needsWrapping(isObject(value));
  value ??= null;
  // The text of a plain output is that output.
  const beyond = problem || call.outputType === "content" ? blocks : blocks.slice(1);
  const missing = textBeyond(value, beyond);
  if (wraps || (missing && !isObject(value))) value = { result: value };
  const structuredContent = missing ? { ...(value as object), ...missing } : value;
  return { content: blocks, structuredContent, _meta };
}

/** What `calls_get` gives. Reading succeeds whatever became of the call, so it is no error. */
export function reportOf(
  call: Call & Partial<CallDetail>,
  directions: string[] = [],
): CallToolResult {
  const { tool, status, error, decision } = call;
  const {
    blocks = [],
    value: output,
    problem: outputError,
  } = status === "ok" ? outputOf(call) : {};
  const lines = [
    `${status === "error" ? "The call failed. " : ""}${explain({ ...call, outputError })}`,
    ...directions,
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

/**
 * Claude Code and VS Code show a model the structured content and drop the text. This is the field
 * that makes up for it: all the text of the blocks, unless each one only repeats a part of `value`.
 */
function textBeyond(value: unknown, blocks: ContentBlock[]): { [TEXT]: string } | undefined {
  const texts = blocks.map(textIn).filter(Boolean);
  if (texts.length === 0) return undefined;
  // Servers repeat the whole value, a wrapped `result`, or each item of a list in that.
  const members = membersOf(value);
  const parts = new Set([value, ...members, ...members.flatMap(membersOf)].map(canonicalJson));
  const isPart = (text: string): boolean =>
    parts.has(JSON.stringify(text)) ||
    (!isDeeperThan(text, MAX_DEPTH) && parts.has(canonicalJson(parseOr(text, text))));
  return texts.every(isPart) ? undefined : { [TEXT]: texts.join("\n") };
}

function membersOf(value: unknown): unknown[] {
  return typeof value === "object" && value !== null ? Object.values(value) : [];
}

function textIn(block: ContentBlock): string {
  if (block.type === "resource_link") return `${block.name}: ${block.uri}`;
  const holder = block.type === "resource" ? block.resource : block;
  return "text" in holder ? holder.text : "";
}

function outputOf({ output, outputType, outputError, nextPage }: Call): Output {
  if (outputError) return { blocks: [], problem: outputError };
  const more = nextPage ? [text(describeNextPage(nextPage))] : [];
  if (outputType !== "content") {
    const shown = typeof output === "string" ? output : JSON.stringify(output ?? null);
    return { blocks: [text(shown), ...more], value: output };
  }
  const { content, metadata } = output as Content;
  return { blocks: [...content, ...more], value: metadata };
}

/** What became of the call, and what the model should do about it. */
function explain(call: Call): string {
  if (call.status === "ok" || call.status === "error") return standingOf(call);
  return `${standingOf(call)} Do not repeat it. To learn its outcome later, use ${CALLS_GET} with {"callId":"${call.callId}"}.`;
}

export function standingOf({
  callId,
  tool,
  status,
  approver,
  progress,
  error,
  outputError,
}: Call): string {
  const call = `Call ${callId} of ${tool}`;
  const lastHeard = progress?.message ? ` Progress: ${progress.message}` : "";
  switch (status) {
    case "pending":
      return `pending: ${call} has not run. It is waiting for ${approver ? "the user to confirm" : "a person to approve"} it.`;
    case "input_required":
      return `input_required: ${call} is waiting for the user.`;
    case "deferred":
      return `deferred: ${call} has begun, and its result will come later.${lastHeard}`;
    case "running":
      return `running: ${call} has not finished.${lastHeard}`;
    case "unknown":
      return `unknown: ${call} gave no answer (${error?.code}), so it may or may not have taken effect.`;
    case "error":
      return `${error?.code}: ${error?.message}`;
    case "ok":
      if (outputError?.code === UNFINISHED) return `${UNFINISHED}: ${outputError.message}`;
      return outputError
        ? `ok: ${call} completed and the change was made. Do not repeat it. Only its output is affected (${outputError.code}): ${outputError.message}`
        : `ok: ${call} completed.`;
  }
}

/** The executor made no call. A repeat names the call that is in progress, or that was made. */
export function refusalOf({ code, message, details }: ApiError): CallToolResult {
  const callId = details?.callId;
  if (!callId) return { content: [text(`${code}: ${message}`)], isError: true };
  if (details?.call) {
    const made = [
      text(`${code}: ${message} Its output follows.`),
      ...outputOf(details.call).blocks,
    ];
    return { content: made, isError: true, _meta: metaOf(details.call) };
  }
  const advice = `Do not repeat it. To learn its outcome, use ${CALLS_GET} with {"callId":"${callId}"}.`;
  return {
    content: [text(`${code}: ${message} ${advice}`)],
    isError: true,
    _meta: { "toolpost/callId": callId, "toolpost/status": "running" },
  };
}

function metaOf({ callId, status, traceId }: Call): Record<string, string> {
  return { "toolpost/callId": callId, "toolpost/status": status, "toolpost/traceId": traceId };
}

function text(text: string): ContentBlock {
  return { type: "text", text };
}
