import { randomHex, sha256 } from "../util/hash.ts";

/** A position in a W3C trace. */
export interface Trace {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  flags: string;
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})/;

/** A new span under `traceparent`, or in a new trace if that is absent or malformed. */
export function continueTrace(traceparent?: string | null): Trace {
  const [, traceId = randomHex(16), parentSpanId, flags = "01"] =
    (traceparent && TRACEPARENT.exec(traceparent.toLowerCase())) || [];
  return { traceId, spanId: randomHex(8), parentSpanId, flags };
}

/** The span of a named step. It is derived, not stored, so it is the same after a recovery. */
export function childSpan(parent: Trace, step: string): Trace {
  const spanId = sha256(parent.spanId + step).slice(0, 16);
  return { ...parent, spanId, parentSpanId: parent.spanId };
}

export function traceIdOf(traceparent: string): string | undefined {
  return TRACEPARENT.exec(traceparent.toLowerCase())?.[1];
}

export function traceparentOf({ traceId, spanId, flags }: Trace): string {
  return `00-${traceId}-${spanId}-${flags}`;
}
