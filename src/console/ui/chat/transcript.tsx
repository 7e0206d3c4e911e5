import { type ComponentChildren, Fragment, type VNode } from "preact";
import type { TranscriptMessage } from "../../../client/index.ts";
import { FailureNotice, Said } from "../calls/output.tsx";
import { Await, Empty, Loading, Notice, Time } from "../parts/states.tsx";
import type { LiveSession } from "../sessions/reads.ts";
import { codeOf } from "../store/failures.ts";
import { Markdown } from "./markdown.tsx";
import { ToolCallCard } from "./tool-call.tsx";

function Message({ message, ok }: { message: TranscriptMessage; ok: Set<string> }): VNode | null {
  if (message.role === "tool") return null;
  if (message.role === "assistant") {
    return (
      <>
        {message.content && <Markdown text={message.content} />}
        {message.toolCalls?.map((asked) => (
          <ToolCallCard key={asked.callId} {...asked} isOk={ok.has(asked.callId)} />
        ))}
      </>
    );
  }
  if (message.automatic) {
    return (
      <details class="aside">
        <summary>
          Toolpost {message.callId ? "told the agent how a call ended" : "corrected the agent"}
        </summary>
        <p class="verbatim">
          <Said content={message.content} />
        </p>
      </details>
    );
  }
  return (
    <div class="from-user verbatim" title={new Date(message.createdAt).toLocaleString()}>
      <span class="unseen">User: </span>
      <Said content={message.content} />
    </div>
  );
}

/** Follows the last message of each run, however many runs come after it. */
function RunEnd({ last, session }: { last: TranscriptMessage; session: LiveSession }): VNode {
  const run = session.runs.value?.find(({ runId }) => runId === last.runId);
  return (
    <>
      {last.runStatus === "cancelled" && <Notice tone="plain">This run was cancelled.</Notice>}
      {last.runError && last.runStatus !== "cancelled" && <FailureNotice failure={last.runError} />}
      {run?.warnings?.map((warning) => (
        <FailureNotice key={warning.message} failure={warning} tone="warn" />
      ))}
    </>
  );
}

export function AwaitSession(props: { session: LiveSession; children: ComponentChildren }): VNode {
  const { info } = props.session;
  if (codeOf(info.error) !== "not_found")
    return <Await loaded={info}>{() => props.children}</Await>;
  return (
    <Empty icon="sessions" title="There is no such session">
      It has been deleted, or it is not yours to read.
    </Empty>
  );
}

export function Transcript({ session }: { session: LiveSession }): VNode {
  const { unstored, info } = session;
  const messages = session.messages.value ?? [];
  const ok = new Set(
    messages.flatMap((one) =>
      one.role === "tool" && !one.isError && !one.waiting ? one.callId : [],
    ),
  );
  const isWorking = messages.at(-1)?.runStatus === "running";
  return (
    <Await loaded={session.messages}>
      {() => (
        <div class="transcript stack" role="log" aria-label="Transcript" aria-busy={isWorking}>
          {info.value?.resetAt && (
            <Notice tone="plain">
              This session was reset on <Time at={info.value.resetAt} />. The agent knows nothing
              from before.
            </Notice>
          )}
          {messages.length === 0 && <p class="muted">There are no messages in this session.</p>}
          {messages.map((message, index) => (
            <Fragment key={index}>
              <Message message={message} ok={ok} />
              {message.runId !== messages[index + 1]?.runId && (
                <RunEnd last={message} session={session} />
              )}
            </Fragment>
          ))}
          {unstored.map((text, index) => (
            <Markdown key={index} text={text} />
          ))}
          {isWorking && unstored.length === 0 && <Loading>Working…</Loading>}
        </div>
      )}
    </Await>
  );
}
