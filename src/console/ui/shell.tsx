import type { ComponentType, VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isOperator } from "../../auth/grants.ts";
import { signOut } from "./access/access.ts";
import { TenantPicker } from "./access/tenant-picker.tsx";
import { useInbox } from "./calls/reads.ts";
import { useConsole } from "./context.ts";
import { IconButton, TextButton } from "./parts/controls.tsx";
import { Brand, Icon } from "./parts/icon.tsx";
import { Header } from "./parts/layout.tsx";
import { useKeptPlace } from "./parts/place.ts";
import { Empty, Loading, Notice, Problem } from "./parts/states.tsx";
import { link, type Route, route } from "./route.ts";
import { useRead } from "./store/reads.ts";
import { useChanges, useIsLost } from "./store/streams.ts";
import { VIEWS, type ViewName } from "./views.ts";

function View({ name }: { name: ViewName }): VNode {
  const [crash, retry] = useErrorBoundary();
  const { value, error } = useRead<{ View: ComponentType<Route> }>(
    ["view", name],
    VIEWS[name].load,
    {
      staleTime: "static",
      gcTime: Infinity,
    },
  );
  if (crash) return <Problem error={crash} retry={retry} />;
  if (value) return <value.View {...route.value} />;
  if (!error) return <Loading />;
  // The browser does not ask for a module a second time, and a deploy may have replaced this one.
  return <Problem error="This view could not be loaded." retry={() => location.reload()} />;
}

function NotFound(): VNode {
  return (
    <div class="page">
      <Header title="Not found" />
      <Empty icon="search" title="There is no such page">
        Check the link, or pick a section from the menu.
      </Empty>
    </div>
  );
}

function InboxCount(): VNode | null {
  const { value, more } = useInbox();
  return value?.length ? <span class="count">{`${value.length}${more ? "+" : ""}`}</span> : null;
}

/** Stays above the view, however that is scrolled. */
function Banner({ notice }: { notice: unknown }): VNode {
  const [isRead, setIsRead] = useState(false);
  return (
    <section class="banner" aria-label="Notices">
      {useIsLost() && (
        <Notice tone="warn">Not connected, so this page may be out of date. Reconnecting…</Notice>
      )}
      {notice !== undefined && !isRead && (
        <Notice tone="warn">
          {String(notice)} <TextButton onClick={() => setIsRead(true)}>Dismiss</TextButton>
        </Notice>
      )}
    </section>
  );
}

export function Shell({ notice }: { notice: unknown }): VNode {
  const { me, client, keyed } = useConsole();
  useChanges(client);
  const connections = useRead(["connections"], client.connections, {
    enabled: VIEWS.connections.isFor(me),
  }).value?.connections;
  const sections = (Object.keys(VIEWS) as ViewName[]).filter(
    (name) => VIEWS[name].isFor(me) && (name !== "connections" || connections?.length),
  );
  const { view: asked } = route.value;
  const view = asked === "calls" ? "inbox" : asked || (sections[0] ?? "inbox");
  const main = useKeptPlace();
  const nav = useRef<HTMLElement>(null);
  // On a narrow phone, the menu scrolls sideways.
  useLayoutEffect(
    () =>
      void nav.current?.querySelector("[aria-current=page]")?.scrollIntoView({ block: "nearest" }),
    [view, sections.length],
  );
  const grants = me.grants.includes("*") ? "Every grant" : me.grants.join(", ") || "No grants";

  return (
    <div class="shell">
      <header class="top">
        <button type="button" class="button skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <Brand />
        {isOperator(me) && <TenantPicker />}
      </header>
      <nav class="nav" ref={nav} aria-label="Sections">
        {sections.map((section) => (
          <a key={section} href={link(section)} aria-current={section === view && "page"}>
            <Icon name={section} />
            {VIEWS[section].title}
            {section === "inbox" && <InboxCount />}
          </a>
        ))}
      </nav>
      <aside class="me" aria-label="Caller">
        <div>
          <p title={me.id}>{me.id}</p>
          <p class="hint" title={grants}>
            {grants}
          </p>
        </div>
        {keyed && <IconButton icon="leave" label="Sign out" onClick={signOut} />}
      </aside>
      <div class="stage">
        <Banner notice={notice} />
        <main class="main" ref={main} tabIndex={-1}>
          {Object.hasOwn(VIEWS, view) ? <View key={view} name={view as ViewName} /> : <NotFound />}
        </main>
      </div>
    </div>
  );
}
