import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isWaitingStatus } from "../../../api/waiting.ts";
import type { Call, ToolCall, ToolMessage } from "../../../client/index.ts";
import { Decide } from "../calls/decide.tsx";
import { History } from "../calls/history.tsx";
import { Output } from "../calls/output.tsx";
import { useConsole } from "../context.ts";
import { useLoad } from "../hooks.ts";
import { JsonCode } from "../parts/code.tsx";
import { Id } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Await, Badge } from "../parts/states.tsx";
import { link } from "../route.ts";
import { preview } from "../text.ts";

interface Props {
  asked: ToolCall;
  /** The call's latest event, or else the result that the model saw. */
  event?: Call;
  result?: ToolMessage;
  onDecided(): void;
}

export function ToolCallCard({ asked, event, result, onDecided }: Props): VNode {
  const { client } = useConsole();
  const details = useRef<HTMLDetailsElement>(null);
  const [opened, setOpened] = useState(false);
  // An error in a transcript may stand for an `unknown` call. Only the call's record can tell.
  const isUnsure = result && (result.isError || "waiting" in result);
  const wanted = opened || (!event && isUnsure);
  const loaded = useLoad(
    async () => (wanted ? client.readCall(asked.callId) : undefined),
    [wanted, event],
  );
  const told = event?.status ?? (result ? (isUnsure ? undefined : "ok") : "running");
  const status = loaded.value?.status ?? told;
  const needsAttention = status ? isWaitingStatus(status) : loaded.error !== undefined;
  useLayoutEffect(() => {
    if (details.current && needsAttention) details.current.open = true;
  }, [status, needsAttention]);

  return (
    <details class="card fold" ref={details} onToggle={() => setOpened(true)}>
      <summary>
        <Icon name="next" />
        <code>{asked.name}</code>
        <span class="hint gist">{preview(loaded.value?.input ?? asked.input)}</span>
        {status && <Badge value={status} />}
      </summary>
      {opened && (
        <div class="stack">
          <Await loaded={loaded}>
            {(call) =>
              call && (
                <>
                  <p class="caption">Input</p>
                  <JsonCode value={call.input} what="input" whole={isWaitingStatus(call.status)} />
                  {(call.status === "ok" || call.error) && <p class="caption">Result</p>}
                  <Output call={call} />
                  <Decide
                    call={call}
                    onChange={() => {
                      loaded.reload();
                      onDecided();
                    }}
                  />
                  <History call={call} />
                  <p class="caption">Call ID</p>
                  <Id value={call.callId} what="call ID" href={link("calls", call.callId)} />
                </>
              )
            }
          </Await>
        </div>
      )}
    </details>
  );
}
