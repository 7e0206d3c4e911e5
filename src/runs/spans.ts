import type { Span } from "../api/types.ts";
import type { Stamped } from "../calls/state.ts";
import {
  type Attributes,
  modelSpan,
  runSpan,
  type SpanInfo,
  toolSpan,
  usageAttributes,
} from "../telemetry/spans.ts";
import { childSpan, type Trace } from "../telemetry/trace.ts";
import type { ModelWork, RunState } from "./state.ts";

type Timing = Pick<Span, "kind" | "start" | "end"> & { error?: string };

/** The spans of a run, from its log. Their IDs are those that models and tools were sent. */
export function spansOf(run: RunState): Span[] {
  const { origin, calls, createdAt } = run;
  const { trace, sessionId, runId = "" } = origin;
  const modelCall = (
    step: string,
    { model, startedAt, at, usage }: Stamped<ModelWork>,
    error?: string,
  ): Span =>
    span(
      childSpan(trace, step),
      modelSpan(model),
      { kind: "model", start: startedAt, end: at, error },
      usageAttributes(usage),
    );

  const children = [
    ...run.attempts.map((attempt, index) => modelCall(`attempt ${index}`, attempt, attempt.error)),
    ...run.summaries.map((summary, index) => modelCall(`summary ${index}`, summary)),
    ...run.steps.flatMap((step, index) =>
      step.type === "turn" ? modelCall(`step ${index}`, step) : [],
    ),
    ...calls.values().map(({ callId, tool, startedAt, createdAt, changedAt, outcome }) =>
      span(childSpan(trace, callId), toolSpan(tool, callId), {
        kind: "tool",
        start: startedAt ?? createdAt,
        end: outcome && changedAt,
        error: outcome?.status === "error" ? outcome.error.code : undefined,
      }),
    ),
  ];
  const timing: Timing = {
    kind: "run",
    start: createdAt,
    end: run.ending?.at,
    error: run.ending?.error?.code,
  };
  const root = span(
    trace,
    runSpan(run.agent, sessionId, runId),
    timing,
    usageAttributes(run.usage),
  );
  return [root, ...children.sort((a, b) => a.start - b.start)];
}

function span(
  { spanId, parentSpanId }: Trace,
  { name, attributes }: SpanInfo,
  { error, ...timing }: Timing,
  more: Attributes = {},
): Span {
  return {
    spanId,
    parentSpanId,
    name,
    ...timing,
    status: timing.end === undefined ? "open" : error ? "error" : "ok",
    attributes: { ...attributes, ...more, "error.type": error } as Span["attributes"],
  };
}
