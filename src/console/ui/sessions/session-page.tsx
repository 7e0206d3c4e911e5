import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import type { Session } from "../../../client/index.ts";
import { CallItems } from "../calls/call-items.tsx";
import { AwaitSession, Transcript } from "../chat/transcript.tsx";
import { useConsole } from "../context.ts";
import { Confirm } from "../parts/confirm.tsx";
import { Choice, CopyLink, Id, More } from "../parts/controls.tsx";
import { Facts, Header } from "../parts/layout.tsx";
import { Await, Badge, Empty, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { usePages } from "../store/reads.ts";
import { type SessionHandle, useSession } from "./reads.ts";
import { RunList, usageFacts } from "./run-list.tsx";
import { Schedules } from "./schedules.tsx";

const TABS = ["Transcript", "Runs", "Direct calls", "Schedules"] as const;

export function titleOf({ title, preview, agent }: Session): string {
  return title || preview || (agent ? `Session with ${agent}` : "Session without messages");
}

function DirectCalls({ session }: { session: SessionHandle }): VNode {
  const paged = usePages([...session.key, "calls"], "calls", session.client.calls);
  return (
    <Await loaded={paged}>
      {(calls) =>
        calls.length > 0 ? (
          <div class="card list-body">
            <CallItems calls={calls} />
            <More onClick={paged.more} />
          </div>
        ) : (
          <Empty icon="tools" title="No direct calls">
            A call is recorded here when it sends this session's ID as <code>X-Session-Id</code>.
          </Empty>
        )
      }
    </Await>
  );
}

export function SessionPage({ id, owner }: { id: string; owner?: string }): VNode {
  const { me } = useConsole();
  const session = useSession(id, { owner });
  const { client, runs, active } = session;
  const info = session.info.value;
  const [picked, setPicked] = useState<(typeof TABS)[number]>();
  const tab = picked ?? (info?.agent || info?.resetAt ? "Transcript" : "Direct calls");
  const status = active?.status ?? info?.status;
  const isOwn = info?.owner === me.id;
  const list = link("sessions");

  return (
    <div class="page">
      <Header
        title={info ? titleOf(info) : "Session"}
        tags={status && <Badge value={status} />}
        back={{ href: list, label: "Sessions" }}
      >
        <CopyLink hash={link("sessions", id, { owner: info?.owner ?? owner })} />
        {isOwn && info.agent && may(me, `run:${info.agent}`) && (
          <a class="button" href={link("chat", id)}>
            Open in chat
          </a>
        )}
        {info && (isOwn || may(me, "*")) && (
          <>
            <Confirm verb="Reset" question="Reset this session?" onConfirm={() => client.reset()}>
              The agent forgets the conversation, and a run that is going on is cancelled. Calls
              whose outcome is unknown stay in the inbox.
            </Confirm>
            <Confirm
              verb="Delete"
              question="Delete this session?"
              onConfirm={() => client.delete().then(() => location.replace(list))}
            >
              Its messages, runs, calls and schedules are erased for good. History keeps a line for
              each change.
            </Confirm>
          </>
        )}
      </Header>
      <AwaitSession session={session}>
        <div class="card card-body">
          <Facts
            of={{
              "Session ID": <Id value={id} what="session ID" />,
              Owner: info?.owner,
              Agent: info?.agent,
              Started: info && <Time at={info.createdAt} />,
              ...(runs.value?.length &&
                usageFacts(runs.value, runs.more && ` (latest ${runs.value.length} runs)`)),
            }}
          />
        </div>
        <Choice label="Show" look="tabs" options={TABS} value={tab} onChange={setPicked} />
        {tab === "Transcript" && <Transcript session={session} />}
        {tab === "Runs" && <RunList session={session} runs={runs} />}
        {tab === "Direct calls" && <DirectCalls session={session} />}
        {tab === "Schedules" && <Schedules session={session} isOwn={isOwn} agent={info?.agent} />}
      </AwaitSession>
    </div>
  );
}
