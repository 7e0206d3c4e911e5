// Span names and attributes, after OpenTelemetry's GenAI conventions. Workers tracing and the
// trace route both take them from here.
import { tracing } from "cloudflare:workers";
import type { Usage } from "../api/types.ts";
import type { Trace } from "./trace.ts";

export type Attributes = Record<string, string | number | undefined>;

export interface SpanInfo {
  name: string;
  attributes: Attributes;
}

export function runSpan(agent: string, sessionId: string | undefined, runId: string): SpanInfo {
  return describe("invoke_agent", agent, {
    "gen_ai.agent.name": agent,
    "gen_ai.conversation.id": sessionId,
    "toolpost.run.id": runId,
  });
}

export function modelSpan(model: string): SpanInfo {
  const slash = model.indexOf("/");
  return describe("chat", model, {
    "gen_ai.provider.name": slash < 0 ? "openai" : model.slice(0, slash),
    "gen_ai.request.model": model.slice(slash + 1),
  });
}

export function toolSpan(tool: string, callId: string): SpanInfo {
  return describe("execute_tool", tool, {
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.id": callId,
  });
}

export function usageAttributes(usage: Partial<Usage> = {}): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens,
  };
}

function describe(operation: string, subject: string, attributes: Attributes): SpanInfo {
  attributes["gen_ai.operation.name"] = operation;
  return { name: `${operation} ${subject}`, attributes };
}

/** Whether the request that is being answered is traced. It costs less than an empty span. */
export function isSampled(): boolean {
  return tracing.getActiveSpan()?.isTraced === true;
}

/**
 * Runs `work` in a Workers span. The platform picks that span's own IDs, and a run outlives any one
 * invocation, so our trace ID goes along as an attribute.
 */
export function traced<T>(
  { name, attributes }: SpanInfo,
  trace: Trace,
  work: () => Promise<T>,
  describeResult?: (result: T) => Attributes,
): Promise<T> {
  return tracing.enterSpan(name, async (span) => {
    if (!span.isTraced) return work();
    span.setAttributes({
      ...attributes,
      "toolpost.trace.id": trace.traceId,
      "toolpost.span.id": trace.spanId,
    });
    const result = await work();
    span.setAttributes(describeResult?.(result) ?? {});
    return result;
  });
}
