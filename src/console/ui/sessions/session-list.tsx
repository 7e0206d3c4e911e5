import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import type { Session } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { usePages } from "../hooks.ts";
import { Button, More } from "../parts/controls.tsx";
import { Form } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Await, Badge, Empty, Time } from "../parts/states.tsx";
import { link } from "../route.ts";

function Row({ session, owner }: { session: Session; owner?: string }): VNode {
  const { sessionId, preview, agent, status, updatedAt } = session;
  return (
    <a class="session-row" href={link("sessions", sessionId, owner)}>
      <span>
        <b>{preview || (agent ? "No messages" : "Direct calls")}</b>
        <code class="hint">{sessionId}</code>
      </span>
      <span class="muted">{agent}</span>
      <span>{status && <Badge value={status} />}</span>
      <span class="hint">
        <Time at={updatedAt} />
      </span>
    </a>
  );
}

export function SessionList({ owner }: { owner?: string }): VNode {
  const { client, me } = useConsole();
  const paged = usePages("sessions", (page) => client.sessions({ ...page, owner: owner ?? me.id }));
  const [typed, setTyped] = useState(owner ?? "");
  return (
    <div class="page">
      <Header title={owner ? `Sessions of ${owner}` : "Sessions"}>
        {may(me, "audit") && (
          <Form
            class="search"
            onSubmit={() => location.assign(link("sessions", undefined, typed.trim() || undefined))}
          >
            <Icon name="search" />
            <input
              type="search"
              aria-label="Owner"
              placeholder="Another caller's ID"
              value={typed}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
          </Form>
        )}
        <Button icon="refresh" onClick={paged.reload}>
          Refresh
        </Button>
      </Header>
      <Await loaded={paged}>
        {(sessions) =>
          sessions.length > 0 ? (
            <ul class="card rows" aria-label="Sessions">
              {sessions.map((session) => (
                <li key={session.sessionId}>
                  <Row session={session} owner={owner} />
                </li>
              ))}
            </ul>
          ) : (
            <Empty icon="sessions" title="No sessions yet">
              A session begins with a chat, a run, or a call that sends <code>X-Session-Id</code>. A
              new one takes a moment to show here.
            </Empty>
          )
        }
      </Await>
      <More onClick={paged.more} />
    </div>
  );
}
