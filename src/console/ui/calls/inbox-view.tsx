import type { VNode } from "preact";
import { useConsole } from "../context.ts";
import { More } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Header, Split } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { CallItems } from "./call-items.tsx";
import { CallPage } from "./call-page.tsx";

export function InboxView({ callId }: { callId?: string }): VNode {
  const { inbox } = useConsole();
  const list = (
    <>
      <div class="list-head">
        <Header title="Inbox" minor={callId !== undefined}>
          <button
            type="button"
            class="icon-button"
            aria-label="Refresh"
            title="Refresh"
            onClick={inbox.reload}
          >
            <Icon name="refresh" />
          </button>
        </Header>
      </div>
      <div class="list-body">
        <Await loaded={inbox}>
          {(calls) =>
            calls.length > 0 ? (
              <CallItems calls={calls} open={callId} />
            ) : (
              <Empty icon="check" title="Nothing waits">
                Calls appear here when they need approval or an answer, or when their outcome is
                unknown.
              </Empty>
            )
          }
        </Await>
        <More onClick={inbox.more} />
      </div>
    </>
  );
  return (
    <Split label="Waiting calls" open={callId} list={list}>
      {callId ? (
        <CallPage callId={callId} />
      ) : (
        <Empty
          icon="inbox"
          title={inbox.count ? "Pick a call to decide it" : "Calls that need a person"}
        >
          A <b>pending</b> call runs only once it is approved. An <b>unknown</b> call gave no
          answer, and waits for someone to say whether it took effect.
        </Empty>
      )}
    </Split>
  );
}
