import { useState } from "preact/hooks";
import type { Call, CallDetail, Client } from "../../../client/index.ts";
import { type Paged, usePages } from "../hooks/use-pages.ts";
import { usePoll } from "../hooks/use-poll.ts";

// Each look is billed, so they are rare unless the inbox is on the screen.
const POLL_MS = { open: 15_000, closed: 60_000 };
/** The list is fed in the background, so a change takes a moment to show in it. */
const LAG_MS = 1500;

export interface Inbox extends Paged<CallDetail> {
  /** For the badge: `3`, `50+` or nothing. */
  count?: string;
  /** Says that a call began or ceased to wait, ahead of the next look. */
  notice(call: Call): void;
}

export function waits({ status }: Pick<Call, "status">): boolean {
  return status === "pending" || status === "unknown";
}

export function useInbox(client: Client, open: boolean): Inbox {
  const [settled, setSettled] = useState<string[]>([]);
  const paged = usePages("calls", client.inbox, [open]);
  usePoll(paged.reload, open ? POLL_MS.open : POLL_MS.closed);
  const value = paged.value?.filter(({ callId }) => !settled.includes(callId));
  return {
    ...paged,
    value,
    count: value?.length ? `${value.length}${paged.more ? "+" : ""}` : undefined,
    notice({ callId, status }) {
      if (status === "ok" || status === "error") setSettled((ids) => [...ids, callId]);
      setTimeout(paged.reload, LAG_MS);
    },
  };
}
