import type { VNode } from "preact";
import { isWaitingStatus } from "../../../api/waiting.ts";
import { may } from "../../../auth/grants.ts";
import type { CallDetail } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { useLoad, usePoll } from "../hooks.ts";
import { JsonCode } from "../parts/code.tsx";
import { CopyLink, Id } from "../parts/controls.tsx";
import { Card, Facts, Header } from "../parts/layout.tsx";
import { Await, Badge, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { Decide } from "./decide.tsx";
import { History } from "./history.tsx";
import { Output } from "./output.tsx";

function CallFacts({ call }: { call: CallDetail }): VNode {
  const { me } = useConsole();
  const { owner, sessionId, runId, expiresAt } = call;
  const own = owner === me.id;
  const href =
    own || may(me, "audit") ? link("sessions", sessionId, own ? undefined : owner) : undefined;
  return (
    <Facts
      of={{
        "Asked by": owner,
        Asked: <Time at={call.createdAt} />,
        Expires:
          isWaitingStatus(call.status) && call.status !== "unknown" && expiresAt ? (
            <Time at={expiresAt} />
          ) : undefined,
        "Call ID": <Id value={call.callId} what="call ID" />,
        Session: sessionId && <Id value={sessionId} what="session ID" href={href} />,
        "Run ID": runId && <Id value={runId} what="run ID" />,
        "Trace ID": <Id value={call.traceId} what="trace ID" />,
      }}
    />
  );
}

export function CallPage({ callId }: { callId: string }): VNode {
  const { client } = useConsole();
  const loaded = useLoad(() => client.readCall(callId));
  const { value } = loaded;
  usePoll(
    loaded.reload,
    value?.status === "running"
      ? 2000
      : value && isWaitingStatus(value.status)
        ? 15_000
        : undefined,
  );
  return (
    <div class="page">
      <Header
        title={value?.tool ?? "Call"}
        tags={value && <Badge value={value.status} />}
        back={{ href: link("inbox"), label: "Inbox" }}
      >
        <CopyLink hash={link("calls", callId)} />
      </Header>
      <Await loaded={loaded}>
        {(call) => (
          <>
            <Card title="Input">
              <JsonCode value={call.input} what="input" whole={isWaitingStatus(call.status)} />
            </Card>
            {(call.status === "ok" || call.error) && (
              <Card title="Result">
                <Output call={call} />
              </Card>
            )}
            <Decide call={call} onChange={loaded.reload} />
            <Card title="Details">
              <CallFacts call={call} />
              <History call={call} />
            </Card>
          </>
        )}
      </Await>
    </div>
  );
}
