import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useConsole } from "../context.ts";
import { Icon } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Await, Badge } from "../parts/states.tsx";
import { link } from "../route.ts";
import { Composer } from "./composer.tsx";
import { isLive } from "./conversation.ts";
import { Transcript } from "./transcript.tsx";
import { useConversation } from "./use-conversation.ts";

/** Keeps its end in view as it grows, unless the reader has scrolled up. A new run returns to it. */
function Scroller({ runId, children }: { runId?: string; children: ComponentChildren }): VNode {
  const content = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const scroller = content.current?.parentElement;
    if (!scroller || !content.current) return;
    let height = 0;
    const observer = new ResizeObserver(() => {
      const wasAtEnd = scroller.scrollTop + scroller.clientHeight >= height - 80;
      height = scroller.scrollHeight;
      if (wasAtEnd) scroller.scrollTop = height;
    });
    observer.observe(content.current);
    return () => observer.disconnect();
  }, [runId]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="chat-scroll" tabIndex={0}>
      <div class="stack" ref={content}>
        {children}
      </div>
    </div>
  );
}

export function ChatView({ id }: { id: string }): VNode {
  const session = useConsole().client.session(id);
  const conversation = useConversation(session);
  const run = conversation.value?.run;
  return (
    <div class="chat">
      <Header title={run?.agent ?? "Chat"} tags={run && <Badge value={run.status} />}>
        <a class="button" href={link("sessions", id)}>
          Details
        </a>
        <a class="button" href={link("chat")}>
          <Icon name="plus" />
          New chat
        </a>
      </Header>
      <Scroller runId={run?.runId}>
        <Await loaded={conversation}>
          {(value) => <Transcript conversation={value} onDecided={conversation.resume} />}
        </Await>
      </Scroller>
      {run && (
        <Composer
          session={session}
          agent={run.agent}
          live={isLive(run) ? run : undefined}
          onStarted={conversation.add}
          onCancelled={conversation.resume}
        />
      )}
    </div>
  );
}
