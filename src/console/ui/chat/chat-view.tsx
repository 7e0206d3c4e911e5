import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { AgentInfo, TranscriptMessage } from "../../../client/index.ts";
import { randomId } from "../../../client/transport.ts";
import { useConsole } from "../context.ts";
import { Button } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Await, Badge, Empty, Problem } from "../parts/states.tsx";
import { link, type Route, route } from "../route.ts";
import { type LiveSession, useSession } from "../sessions/reads.ts";
import { useAction } from "../store/actions.ts";
import { useDraft } from "../store/drafts.ts";
import { useRead } from "../store/reads.ts";
import { plural } from "../text.ts";
import { Composer, useChatDraft } from "./composer.tsx";
import { AwaitSession, Transcript } from "./transcript.tsx";

/** Keeps its end in view as it grows, unless the reader has scrolled up. A new run returns to it. */
function Scroller({ runId, children }: { runId?: string; children: ComponentChildren }): VNode {
  const content = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const scroller = content.current?.parentElement;
    if (!scroller || !content.current) return;
    let end = 0;
    const observer = new ResizeObserver(() => {
      const wasAtEnd = scroller.scrollTop >= end - 80;
      end = scroller.scrollHeight - scroller.clientHeight;
      if (wasAtEnd) scroller.scrollTop = end;
    });
    observer.observe(content.current);
    observer.observe(scroller);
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

function AgentPicker(props: {
  agents: AgentInfo[];
  picked?: string;
  onPick(name: string): void;
}): VNode {
  if (props.agents.length === 0) {
    return (
      <Empty icon="chat" title="No agents">
        Add one to <code>agents/index.ts</code>, or ask for a key with a <code>run:</code> grant.
      </Empty>
    );
  }
  return (
    <>
      <Empty icon="chat" title="Chat with an agent">
        Its tool calls are real, and show as they happen. Earlier chats are in{" "}
        <a href={link("sessions")}>your sessions</a>.
      </Empty>
      <div class="agents" role="radiogroup" aria-label="Agent">
        {props.agents.map(({ name, description, tools }) => (
          <label key={name} class="card">
            <input
              type="radio"
              class="cover"
              name="agent"
              checked={name === props.picked}
              onChange={() => props.onPick(name)}
            />
            <b>{name}</b>
            {description && <span class="muted">{description}</span>}
            <span class="hint">{plural(tools.length, "tool")}</span>
          </label>
        ))}
      </div>
    </>
  );
}

/** Asking again for what a failed run has partly done could have it done twice, so that run goes on. */
function Retry({
  session,
  agent,
  failed,
}: {
  session: LiveSession;
  agent: string;
  failed: TranscriptMessage[];
}): VNode {
  const { busy, error, run } = useAction();
  const runId = useRef(randomId()).current;
  const hasCalled = failed.some(({ role }) => role === "tool");
  const asked = failed.findLast((message) => message.role === "user" && !message.automatic);
  const input = (!hasCalled && asked?.content) || "Please go on.";
  return (
    <>
      <div>
        <Button
          icon="refresh"
          busy={busy}
          onClick={() => run(() => session.client.start({ agent, input, runId }))}
        >
          Retry
        </Button>
      </div>
      <Problem error={error} />
    </>
  );
}

function Chat({ id, onBegun }: { id: string; onBegun?(): void }): VNode {
  const { client } = useConsole();
  const session = useSession(id, { isNew: onBegun !== undefined });
  const agents = useRead(["agents"], client.agents);
  const picked = useDraft<string | undefined>("agent", undefined);
  const { active, info } = session;
  const known = active?.agent ?? info.value?.agent;
  const offered = agents.value?.agents ?? [];
  const agent = known ?? (offered.find(({ name }) => name === picked.value) ?? offered[0])?.name;
  const status = active?.status ?? info.value?.status;
  const messages = session.messages.value ?? [];
  const last = messages.at(-1);
  const picker = (
    <Await loaded={agents}>
      {() => (
        <AgentPicker agents={offered} picked={agent} onPick={(name) => (picked.value = name)} />
      )}
    </Await>
  );
  return (
    <div class="chat">
      <Header
        title={onBegun ? "New chat" : (known ?? "Chat")}
        tags={status && <Badge value={status} />}
      >
        {!onBegun && (
          <>
            <a class="button" href={link("sessions", id)}>
              Details
            </a>
            <a class="button" href={link("chat")} aria-label="New chat">
              <Icon name="plus" />
              <span class="wide">New chat</span>
            </a>
          </>
        )}
      </Header>
      <Scroller runId={last?.runId}>
        {onBegun ? (
          picker
        ) : (
          <AwaitSession session={session}>
            <Transcript session={session} />
            {!known && picker}
            {agent && !active && last?.runStatus === "failed" && (
              <Retry
                key={last.runId}
                session={session}
                agent={agent}
                failed={messages.filter(({ runId }) => runId === last.runId)}
              />
            )}
          </AwaitSession>
        )}
      </Scroller>
      {agent && (onBegun || info.value) && (
        <Composer session={session} agent={agent} onBegun={onBegun} />
      )}
    </div>
  );
}

function NewChat({ view }: { view: string }): VNode {
  const draft = useChatDraft();
  // A first message whose answer was lost is sent again to the same session.
  const [id] = useState(() => draft.peek().sent?.sessionId ?? randomId());
  const own = useChatDraft(id);
  function begun(): void {
    own.value = draft.peek();
    draft.value = { text: "" };
    const hasLeft = route.value.view !== view || route.value.id !== undefined;
    if (!hasLeft) location.assign(link("chat", id));
  }
  return <Chat id={id} onBegun={begun} />;
}

export function View({ view, id }: Route): VNode {
  return id ? <Chat key={id} id={id} /> : <NewChat view={view} />;
}
