import type { VNode } from "preact";
import type { Span } from "../../../api/types.ts";
import { Id } from "../parts/controls.tsx";
import { Facts } from "../parts/layout.tsx";
import { howStopped } from "../parts/states.tsx";
import { link } from "../route.ts";
import { formatDuration } from "../text.ts";

const CALL_ID = "gen_ai.tool.call.id";

/** A call that was rejected, or never decided, only waited. Its span is that wait. */
function outcomeOf({ status, attributes }: Span): string {
  return howStopped(attributes["error.type"]) ?? (status === "error" ? "failed" : status);
}

function SpanFacts({ span }: { span: Span }): VNode {
  const { [CALL_ID]: callId, ...attributes } = span.attributes;
  return (
    <Facts
      of={{
        "Span ID": <Id value={span.spanId} what="span ID" />,
        "Call ID": callId && (
          <Id value={`${callId}`} what="call ID" href={link("calls", `${callId}`)} />
        ),
        Outcome: outcomeOf(span),
        ...attributes,
      }}
    />
  );
}

/** A run's spans on one time axis. A span that is still open reaches to the present. */
export function Waterfall({ spans }: { spans: Span[] }): VNode {
  const now = Date.now();
  const endOf = ({ start, end }: Span) => end ?? Math.max(start, now);
  const first = Math.min(...spans.map(({ start }) => start));
  const length = Math.max(...spans.map(endOf), first + 1) - first;
  const percent = (ms: number) => `${(100 * ms) / length}%`;
  return (
    <ul class="waterfall" aria-label="Waterfall">
      {spans.map((span) => (
        <li key={span.spanId}>
          <details>
            <summary>
              <span class={`span-name ${span.kind}`} title={span.name}>
                {span.name}
              </span>
              <span class="track">
                <span
                  class={`bar ${span.kind} ${outcomeOf(span)}`}
                  style={{
                    left: percent(span.start - first),
                    width: percent(endOf(span) - span.start),
                  }}
                />
              </span>
              <span class="hint">
                {span.status === "error" && `${outcomeOf(span)}, `}
                {span.end === undefined ? "open" : formatDuration(span.end - span.start)}
              </span>
            </summary>
            <SpanFacts span={span} />
          </details>
        </li>
      ))}
    </ul>
  );
}
