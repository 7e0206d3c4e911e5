import type { VNode } from "preact";
import { INBOX_STATUSES, isWaitingStatus } from "../../../api/waiting.ts";
import { may } from "../../../auth/grants.ts";
import type { CallDetail } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { CopyLink, Id, More } from "../parts/controls.tsx";
import { Card, Facts, Header } from "../parts/layout.tsx";
import { Await, CallBadge, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { usePages } from "../store/reads.ts";
import { Decide } from "./decide.tsx";
import { Decisions } from "./decisions.tsx";
import { Output, Said } from "./output.tsx";
import { useCall } from "./reads.ts";

function CallFacts({ call }: { call: CallDetail }): VNode {
  const { me } = useConsole();
  const { owner, sessionId, runId, expiresAt, status } = call;
  const mayRead = owner === me.id || may(me, "audit");
  const href = mayRead ? link("sessions", sessionId, { owner }) : undefined;
  const expires = isWaitingStatus(status) && status !== "unknown" && expiresAt;
  return (
    <Facts
      of={{
        "Asked by": owner,
        Tenant: call.tenant,
        Asked: <Time at={call.createdAt} />,
        Expires: expires ? <Time at={expires} /> : undefined,
        "Call ID": <Id value={call.callId} what="call ID" />,
        Session: sessionId && <Id value={sessionId} what="session ID" href={href} />,
        "Run ID": runId && <Id value={runId} what="run ID" />,
        "Trace ID": <Id value={call.traceId} what="trace ID" />,
      }}
    />
  );
}

/** Shown as plain text: a link in it could be a model's attempt on the approver. */
function Conversation({ callId }: { callId: string }): VNode {
  const { client } = useConsole();
  const said = usePages(["call", callId, "messages"], "messages", (page) =>
    client.callMessages(callId, page),
  );
  return (
    <Card title="What led to it">
      <Await loaded={said}>
        {(messages) =>
          messages.map(
            ({ role, content }, index) =>
              content && (
                <div key={index} class={`verbatim ${role === "user" ? "from-user" : ""}`}>
                  <span class="unseen">{role === "user" ? "User: " : "Agent: "}</span>
                  <Said content={content} />
                </div>
              ),
          )
        }
      </Await>
      <More onClick={said.more} />
    </Card>
  );
}

export function CallPage({ callId }: { callId: string }): VNode {
  const loaded = useCall(callId, { alone: true });
  const { value } = loaded;
  return (
    <div class="page">
      <Header
        title={value?.tool ?? "Call"}
        tags={value && <CallBadge call={value} />}
        back={{ href: link("inbox"), label: "Inbox" }}
      >
        <CopyLink hash={link("calls", callId)} />
      </Header>
      <Await loaded={loaded}>
        {(call) => (
          <>
            <Card title="Input">
              <Decide call={call} />
            </Card>
            {(call.status === "ok" || call.error) && (
              <Card title="Result">
                <Output call={call} />
              </Card>
            )}
            {call.runId && INBOX_STATUSES.some((status) => status === call.status) && (
              <Conversation callId={callId} />
            )}
            <Card title="Details">
              <CallFacts call={call} />
              <Decisions call={call} />
            </Card>
          </>
        )}
      </Await>
    </div>
  );
}
