import type { VNode } from "preact";
import { More } from "../parts/controls.tsx";
import { Header, Split } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import type { Route } from "../route.ts";
import { CallItems } from "./call-items.tsx";
import { CallPage } from "./call-page.tsx";
import { useInbox } from "./reads.ts";

export function View({ id: callId }: Route): VNode {
  const inbox = useInbox();
  const list = (
    <>
      <div class="list-head">
        <Header title="Inbox" minor={callId !== undefined} />
      </div>
      <div class="list-body">
        <Await loaded={inbox}>
          {(calls) =>
            calls.length > 0 || inbox.more ? (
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
          title={inbox.value?.length ? "Pick a call to decide it" : "Calls that need a person"}
        >
          A <b>pending</b> call runs only once it is approved. An <b>unknown</b> call gave no
          answer, and waits for someone to say whether it took effect.
        </Empty>
      )}
    </Split>
  );
}
