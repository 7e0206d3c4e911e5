import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { may } from "../../auth/grants.ts";
import type { Me } from "../../client/index.ts";
import { InboxView } from "./calls/inbox-view.tsx";
import { useInbox } from "./calls/use-inbox.ts";
import { ChatView } from "./chat/chat-view.tsx";
import { NewChat } from "./chat/new-chat.tsx";
import { type Access, ConsoleContext } from "./context.ts";
import { Brand, Icon } from "./parts/icon.tsx";
import { Header } from "./parts/layout.tsx";
import { Empty, Problem } from "./parts/states.tsx";
import { link, type Route, useRoute } from "./route.ts";
import { SessionList } from "./sessions/session-list.tsx";
import { SessionView } from "./sessions/session-view.tsx";
import { ToolsView } from "./tools/tools-view.tsx";

const TITLES = { tools: "Tools", chat: "Chat", sessions: "Sessions", inbox: "Inbox" };

/** The sections that the caller's grants give a use for. Anyone may have calls that wait. */
function sectionsFor(me: Me): (keyof typeof TITLES)[] {
  const mayAny = (verb: "call" | "run") =>
    may(me, `${verb}:`) || me.grants.some((grant) => grant.startsWith(`${verb}:`));
  const useful = {
    tools: mayAny("call"),
    chat: mayAny("run"),
    sessions: mayAny("call") || mayAny("run") || may(me, "audit"),
    inbox: true,
  };
  return (Object.keys(TITLES) as (keyof typeof TITLES)[]).filter((section) => useful[section]);
}

function View({ view, id, owner }: Route): VNode {
  const [error, retry] = useErrorBoundary();
  if (error) return <Problem error={error} retry={retry} />;
  switch (view) {
    case "tools":
      return <ToolsView name={id} />;
    case "chat":
      return id ? <ChatView key={id} id={id} /> : <NewChat />;
    case "sessions":
      return id ? (
        <SessionView key={link(view, id, owner)} id={id} owner={owner} />
      ) : (
        <SessionList key={owner} owner={owner} />
      );
    case "inbox":
      return <InboxView callId={id} />;
    default:
      return (
        <div class="page">
          <Header title="Not found" />
          <Empty icon="search" title="There is no such page">
            Check the link, or pick a section from the menu.
          </Empty>
        </div>
      );
  }
}

export function Shell({ access, onLeave }: { access: Access; onLeave(): void }): VNode {
  const { me, client, keyed } = access;
  const route = useRoute();
  const sections = sectionsFor(me);
  const view = route.view === "calls" ? "inbox" : route.view || (sections[0] ?? "inbox");
  const inbox = useInbox(client, view === "inbox");
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => void main.current?.scrollTo(0, 0), [view, route.id]);
  const grants = me.grants.includes("*") ? "Every grant" : me.grants.join(", ") || "No grants";

  return (
    <ConsoleContext.Provider value={{ ...access, inbox }}>
      <div class="shell">
        <header class="top">
          <button type="button" class="button skip" onClick={() => main.current?.focus()}>
            Skip to content
          </button>
          <Brand />
        </header>
        <nav class="nav" aria-label="Sections">
          {sections.map((section) => (
            <a key={section} href={link(section)} aria-current={section === view && "page"}>
              <Icon name={section} />
              {TITLES[section]}
              {section === "inbox" && inbox.count && <span class="count">{inbox.count}</span>}
            </a>
          ))}
        </nav>
        <aside class="me" aria-label="Caller">
          <div>
            <p>{me.id}</p>
            <p class="hint" title={grants}>
              {grants}
            </p>
          </div>
          {keyed && (
            <button
              type="button"
              class="icon-button"
              aria-label="Sign out"
              title="Sign out"
              onClick={onLeave}
            >
              <Icon name="leave" />
            </button>
          )}
        </aside>
        <main class="main" ref={main} tabIndex={-1}>
          <View key={view} {...route} view={view} />
        </main>
      </div>
    </ConsoleContext.Provider>
  );
}
