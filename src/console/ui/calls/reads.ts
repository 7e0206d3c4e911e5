import type { Call, CallDetail } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { route } from "../route.ts";
import { type Loaded, type Paged, POLLED, usePages, useRead } from "../store/reads.ts";

export function hasEnded(call: Call | undefined): boolean {
  return call?.status === "ok" || call?.status === "error";
}

/** The calls that wait for a person, oldest first. The API lists those with a question apart. */
export function useInbox(): Paged<CallDetail> {
  const { client } = useConsole();
  const { tenant } = route.value.query;
  const list = (status?: "input_required") =>
    usePages(["calls", tenant, status], "calls", (page) =>
      client.inbox({ ...page, tenant, status }),
    );
  const [undecided, asking] = [list(), list("input_required")];
  // The two are read at different times, so a call that is moving between them may be in both.
  const byId = new Map(
    [undecided, asking].flatMap(({ value = [] }) => value.map((call) => [call.callId, call])),
  );
  const mores = [undecided, asking].flatMap(({ more }) => more ?? []);
  return {
    value:
      undecided.value &&
      asking.value &&
      [...byId.values()].sort((a, b) => a.createdAt.localeCompare(b.createdAt)),
    error: undecided.error ?? asking.error,
    more: mores.length > 0 ? () => Promise.all(mores.map((more) => more())) : undefined,
  };
}

/** One of many on a screen is read no more once it has ended. One that is `alone` always is. */
export function useCall(
  callId: string,
  { enabled = true, alone = false } = {},
): Loaded<CallDetail> {
  const { client } = useConsole();
  return useRead(["call", callId], () => client.readCall(callId), {
    enabled,
    staleTime: ({ state }) => (!alone && hasEnded(state.data) ? "static" : 0),
    // Only a session's stream tells of progress.
    refetchInterval: ({ state: { data } }) =>
      alone && data?.status === "deferred" && !data.child && POLLED.refetchInterval,
  });
}
