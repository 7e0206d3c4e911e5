import type { CallDetail, Client } from "../../../client/index.ts";
import { type Paged, usePages, usePoll } from "../hooks.ts";

// Each look is billed, so they are rare unless the inbox is on the screen.
const POLL_MS = { open: 15_000, closed: 60_000 };
/** The list is fed in the background, so a new call takes a moment to show in it. */
const LAG_MS = 1500;

export interface Inbox extends Paged<CallDetail> {
  /** For the badge: `3`, `50+` or nothing. */
  count?: string;
  /** Says that a call began or ceased to wait, ahead of the next look. */
  notice(): void;
}

export function useInbox(client: Client, open: boolean): Inbox {
  // The API lists questions apart, so the first page is joined by the first page of those.
  const load: Client["inbox"] = async (page) => {
    const [rest, asking] = await Promise.all([
      client.inbox(page),
      page?.cursor ? { calls: [] } : client.inbox({ status: "input_required" }),
    ]);
    return { ...rest, calls: [...asking.calls, ...rest.calls] };
  };
  const paged = usePages("calls", load, [open]);
  usePoll(paged.reload, open ? POLL_MS.open : POLL_MS.closed);
  const { value, more, reload } = paged;
  return {
    ...paged,
    count: value?.length ? `${value.length}${more ? "+" : ""}` : undefined,
    notice() {
      reload();
      setTimeout(reload, LAG_MS);
    },
  };
}
