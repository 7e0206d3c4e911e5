import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import type { SessionClient } from "../../../client/index.ts";
import { CallItems } from "../calls/call-items.tsx";
import { Transcript } from "../chat/transcript.tsx";
import { useConversation } from "../chat/use-conversation.ts";
import { useConsole } from "../context.ts";
import { usePages } from "../hooks.ts";
import { Confirm } from "../parts/confirm.tsx";
import { Choice, CopyLink, Id, More } from "../parts/controls.tsx";
import { Facts, Header } from "../parts/layout.tsx";
import { Await, Badge, Empty, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { RunList, usageFacts } from "./run-list.tsx";

const TABS = ["Transcript", "Runs", "Direct calls"] as const;

function DirectCalls({ session }: { session: SessionClient }): VNode {
  const paged = usePages("calls", session.calls);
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

export function SessionView({ id, owner }: { id: string; owner?: string }): VNode {
  const { client, me, inbox } = useConsole();
  const session = client.session(id, { owner });
  const conversation = useConversation(session);
  const { run, session: info } = conversation.value ?? {};
  const runs = usePages("runs", session.runs, [run?.runId, run?.status]);
  const [picked, setPicked] = useState<(typeof TABS)[number]>();
  const tab = picked ?? (run ? "Transcript" : "Direct calls");
  const list = link("sessions", undefined, owner);

  async function reset(): Promise<void> {
    await session.reset();
    conversation.reload();
    runs.reload();
    inbox.reload();
  }

  return (
    <div class="page">
      <Header
        title={run ? `Session with ${run.agent}` : "Session"}
        tags={run && <Badge value={run.status} />}
        back={{ href: list, label: "Sessions" }}
      >
        <CopyLink hash={link("sessions", id, info?.owner ?? owner)} />
        {info?.owner === me.id && (
          <>
            {run && may(me, `run:${run.agent}`) && (
              <a class="button" href={link("chat", id)}>
                Open in chat
              </a>
            )}
            <Confirm verb="Reset" question="Reset this session?" onConfirm={reset}>
              The agent forgets the conversation, and a run that is going on is cancelled. Calls
              whose outcome is unknown stay in the inbox.
            </Confirm>
            <Confirm
              verb="Delete"
              question="Delete this session?"
              onConfirm={async () => {
                await session.delete();
                location.replace(list);
              }}
            >
              Its messages, runs and calls are erased for good.
            </Confirm>
          </>
        )}
      </Header>
      <Await loaded={conversation}>
        {(value) => (
          <>
            <div class="card card-body">
              <Facts
                of={{
                  "Session ID": <Id value={id} what="session ID" />,
                  Owner: value.session.owner,
                  Started: <Time at={value.session.createdAt} />,
                  ...(run &&
                    runs.value &&
                    usageFacts(runs.value, runs.more && ` (latest ${runs.value.length} runs)`)),
                }}
              />
            </div>
            <Choice label="Show" look="tabs" options={TABS} value={tab} onChange={setPicked} />
            {tab === "Transcript" && (
              <Transcript conversation={value} onDecided={conversation.resume} />
            )}
            {tab === "Runs" && <RunList session={session} runs={runs} />}
            {tab === "Direct calls" && <DirectCalls session={session} />}
          </>
        )}
      </Await>
    </div>
  );
}
