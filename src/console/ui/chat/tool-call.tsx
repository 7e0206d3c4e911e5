import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isWaitingStatus } from "../../../api/waiting.ts";
import type { ToolCall } from "../../../client/index.ts";
import { Decide } from "../calls/decide.tsx";
import { Decisions } from "../calls/decisions.tsx";
import { Output } from "../calls/output.tsx";
import { useCall } from "../calls/reads.ts";
import { useConsole } from "../context.ts";
import { Id } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Await, CallBadge, Problem } from "../parts/states.tsx";
import { link } from "../route.ts";
import { useRead } from "../store/reads.ts";
import { preview } from "../text.ts";

/** What the agent behind a call waits for, so that a person can decide it without leaving the chat. */
function ChildWaits({ owner, sessionId, runId }: ChildRun): VNode {
  const session = useConsole().client.session(sessionId, { owner });
  const { value, error } = useRead(["call", owner, sessionId, runId], () => session.readRun(runId));
  return (
    <>
      <Problem error={error} />
      {value?.waitingOn.map((callId) => (
        <ToolCallCard key={callId} callId={callId} />
      ))}
    </>
  );
}

type ChildRun = Record<"owner" | "sessionId" | "runId", string>;

/** With what the model asked for, where a transcript has that. */
interface Props extends Partial<ToolCall> {
  callId: string;
  /** The transcript has its success. Otherwise only its record tells how it stands. */
  isOk?: boolean;
}

export function ToolCallCard({ callId, name, input, isOk }: Props): VNode {
  const details = useRef<HTMLDetailsElement>(null);
  const [opened, setOpened] = useState(false);
  const isRead = opened || !isOk;
  const loaded = useCall(callId, { enabled: isRead });
  const call = isRead ? loaded.value : undefined;
  const needsAttention = isWaitingStatus(call?.status) || call?.progress !== undefined;
  useLayoutEffect(() => {
    if (details.current && needsAttention) details.current.open = true;
  }, [call?.status, needsAttention]);

  return (
    <details class="card fold" ref={details} onToggle={() => setOpened(true)}>
      <summary>
        <Icon name="next" />
        <code>{name ?? call?.tool}</code>
        <span class="hint gist">{preview(call?.input ?? input ?? {})}</span>
        {(call || isOk) && <CallBadge call={call ?? { status: "ok" }} />}
      </summary>
      {opened && (
        <div class="stack">
          <Id value={callId} what="call ID" href={link("calls", callId)} />
          <Await loaded={loaded}>
            {(call) => (
              <>
                <Decide call={call} />
                {call.status === "deferred" && call.child && (
                  <ChildWaits owner={call.owner} {...call.child} />
                )}
                {(call.status === "ok" || call.error) && <p class="caption">Result</p>}
                <Output call={call} />
                <Decisions call={call} />
              </>
            )}
          </Await>
        </div>
      )}
    </details>
  );
}
