import type { VNode } from "preact";
import { RUN_STATUSES } from "../../../api/filters.ts";
import { may } from "../../../auth/grants.ts";
import type { RunStatus, Session } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { More } from "../parts/controls.tsx";
import { Filter, Filters } from "../parts/filters.tsx";
import { Header } from "../parts/layout.tsx";
import { Await, Badge, Empty, Time } from "../parts/states.tsx";
import { link, type Query, type Route } from "../route.ts";
import { usePages } from "../store/reads.ts";
import { SessionPage, titleOf } from "./session-page.tsx";

function Row({ session }: { session: Session }): VNode {
  const { me } = useConsole();
  const { sessionId, agent, status, updatedAt } = session;
  const owner = session.owner === me.id ? undefined : session.owner;
  return (
    <a class="session-row" href={link("sessions", sessionId, { owner })}>
      <span>
        <b>{titleOf(session)}</b>
        <span class="hint">
          {owner && `${owner} · `}
          <code>{sessionId}</code>
        </span>
      </span>
      <span class="muted">{agent}</span>
      <span>{status && <Badge value={status} />}</span>
      <span class="hint">
        <Time at={updatedAt} />
      </span>
    </a>
  );
}

function SessionList({ query: { q, owner, agent, status, tenant } }: { query: Query }): VNode {
  const { client, me } = useConsole();
  const filter = { q, owner, agent, status: status as RunStatus, tenant };
  const paged = usePages(["sessions", filter], "sessions", (page) =>
    client.sessions({ ...page, ...filter }),
  );
  return (
    <div class="page">
      <Header title="Sessions" />
      <Filters>
        <Filter label="Title" name="q" type="search" />
        {may(me, "audit") && <Filter label="Owner" name="owner" />}
        <Filter label="Agent" name="agent" />
        <Filter label="Status" name="status" options={["", ...RUN_STATUSES]} />
      </Filters>
      <Await loaded={paged}>
        {(sessions) =>
          sessions.length > 0 ? (
            <ul class="card rows" aria-label="Sessions">
              {sessions.map((session) => (
                <li key={`${session.owner} ${session.sessionId}`}>
                  <Row session={session} />
                </li>
              ))}
            </ul>
          ) : (
            <Empty
              icon="sessions"
              title={q || owner || agent || status ? "No session matches" : "No sessions yet"}
            >
              A session begins with a chat, a run, or a call that sends <code>X-Session-Id</code>.
            </Empty>
          )
        }
      </Await>
      <More onClick={paged.more} />
    </div>
  );
}

export function View({ id, query }: Route): VNode {
  if (!id) return <SessionList query={query} />;
  return <SessionPage key={`${query.owner} ${id}`} id={id} owner={query.owner} />;
}
