import { Fragment, type VNode } from "preact";
import type { Run, ToolMessage } from "../../../client/index.ts";
import { Blocks, FailureNotice } from "../calls/output.tsx";
import { Loading, Notice } from "../parts/states.tsx";
import type { Conversation } from "./conversation.ts";
import { Markdown } from "./markdown.tsx";
import { ToolCallCard } from "./tool-call.tsx";

function RunState({ run, writing }: { run: Run; writing: boolean }): VNode | null {
  if (run.status === "running" && !writing) return <Loading>Working…</Loading>;
  if (run.status === "cancelled") return <Notice tone="plain">This run was cancelled.</Notice>;
  if (run.error) return <FailureNotice failure={run.error} />;
  return (
    <>
      {run.warnings?.map((warning) => (
        <FailureNotice key={warning.message} failure={warning} tone="warn" />
      ))}
    </>
  );
}

export function Transcript(props: { conversation: Conversation; onDecided(): void }): VNode {
  const { messages, calls, draft, run } = props.conversation;
  const results = new Map<string, ToolMessage>();
  for (const message of messages) if (message.role === "tool") results.set(message.callId, message);
  if (messages.length === 0) return <p class="muted">There are no messages in this session.</p>;

  return (
    <div
      class="transcript stack"
      role="log"
      aria-label="Transcript"
      aria-busy={run?.status === "running"}
    >
      {messages.map((message, index) =>
        "automatic" in message ? (
          <p key={index} class="muted verbatim">
            {typeof message.content === "string" ? (
              message.content
            ) : (
              <Blocks blocks={message.content} />
            )}
          </p>
        ) : message.role === "user" ? (
          <div key={index} class="from-user verbatim">
            <span class="unseen">User: </span>
            {typeof message.content === "string" ? (
              message.content
            ) : (
              <Blocks blocks={message.content} />
            )}
          </div>
        ) : (
          message.role === "assistant" && (
            <Fragment key={index}>
              {message.content && <Markdown text={message.content} />}
              {message.toolCalls?.map((asked) => (
                <ToolCallCard
                  key={asked.callId}
                  asked={asked}
                  event={calls[asked.callId]}
                  result={results.get(asked.callId)}
                  onDecided={props.onDecided}
                />
              ))}
            </Fragment>
          )
        ),
      )}
      {draft && <Markdown text={draft} />}
      {run && <RunState run={run} writing={draft !== ""} />}
    </div>
  );
}
