import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Run, Usage } from "../../../client/index.ts";
import { FailureNotice } from "../calls/output.tsx";
import { JsonCode } from "../parts/code.tsx";
import { Id, More } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Facts } from "../parts/layout.tsx";
import { Await, Badge, Empty, Time } from "../parts/states.tsx";
import { type Paged, useRead } from "../store/reads.ts";
import { formatCount } from "../text.ts";
import type { SessionHandle } from "./reads.ts";
import { Waterfall } from "./waterfall.tsx";

export function usageFacts(runs: Run[], note = ""): Record<string, string> {
  const sum = (kind: keyof Usage) =>
    formatCount(runs.reduce((total, { usage }) => total + usage[kind], 0));
  return {
    [`Input tokens${note}`]: sum("inputTokens"),
    [`Of those, cached${note}`]: sum("cachedTokens"),
    [`Output tokens${note}`]: sum("outputTokens"),
  };
}

type RunProps = { session: SessionHandle; run: Run };

function RunDetails({ session, run }: RunProps): VNode {
  const trace = useRead([...session.key, "trace", run.runId], () =>
    session.client.trace(run.runId),
  );
  return (
    <div class="stack">
      <Facts
        of={{
          "Run ID": <Id value={run.runId} what="run ID" />,
          "Trace ID": <Id value={run.traceId} what="trace ID" />,
          ...usageFacts([run]),
        }}
      />
      {run.error && <FailureNotice failure={run.error} />}
      {run.output !== undefined && <JsonCode value={run.output} what="output" />}
      <Await loaded={trace}>{({ spans }) => <Waterfall spans={spans} />}</Await>
    </div>
  );
}

function RunCard({ latest, ...props }: RunProps & { latest: boolean }): VNode {
  const [open, setOpen] = useState(latest);
  const { agent, text, status, createdAt, retracted } = props.run;
  return (
    <details class="card fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="next" />
        <b>{agent}</b>
        <span class="hint gist">{text.slice(0, 200)}</span>
        <span class="hint">
          <Time at={createdAt} />
        </span>
        {retracted && <span class="badge plain">replaced</span>}
        <Badge value={status} />
      </summary>
      {open && <RunDetails {...props} />}
    </details>
  );
}

export function RunList({ session, runs }: { session: SessionHandle; runs: Paged<Run> }): VNode {
  return (
    <Await loaded={runs}>
      {(items) => (
        <div class="stack">
          {items.map((run, index) => (
            <RunCard key={run.runId} session={session} run={run} latest={index === 0} />
          ))}
          {items.length === 0 && (
            <Empty icon="sessions" title="No runs">
              Each message to an agent in this session starts one.
            </Empty>
          )}
          <More onClick={runs.more} />
        </div>
      )}
    </Await>
  );
}
