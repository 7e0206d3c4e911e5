// Tells listeners that a shard's lists have changed. Each is a Worker that holds a socket, with
// which the shard can hibernate. Nothing is stored: a listener that connects reads the lists anew.

import type { ChangingList } from "../api/types.ts";
import type { Owned } from "../auth/tenants.ts";
import { SHARDS } from "../objects/addresses.ts";
import { objectOf } from "../objects/rpc.ts";
import type { Env } from "../util/env.ts";
import { type CallFilter, passes } from "./inbox.ts";

/** What has changed of one owner's rows: a session, or calls of these tools in each list. */
export interface Change extends Owned {
  sessions?: boolean;
  calls?: string[];
  /** `erased` if all of the owner's has gone. */
  history?: string[] | "erased";
}

/** A socket's tag spares a shard the listeners to whom a change is no news. It guards nothing. */
const tagOf = (kind: "all" | "tenant" | "owner", name = ""): string =>
  `${kind}:${name}`.slice(0, 64).toWellFormed();

export function acceptListener(ctx: DurableObjectState, { url }: Request): Response {
  const { 0: webSocket, 1: own } = new WebSocketPair();
  ctx.acceptWebSocket(own, new URL(url).searchParams.getAll("tag"));
  return new Response(null, { status: 101, webSocket });
}

export function announce(ctx: DurableObjectState, change: Change): void {
  for (const tag of [tagOf("all"), tagOf("tenant", change.tenant), tagOf("owner", change.owner)]) {
    for (const socket of ctx.getWebSockets(tag)) {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(change));
    }
  }
}

export interface Listener {
  visible: CallFilter;
  /** It can list others' sessions too. */
  isAuditor: boolean;
  onChange(list: ChangingList): void;
  /** Ends the listening. It is also aborted when a shard is lost, since news may then be missed. */
  stop: AbortController;
}

/** Resolves once every shard will tell the listener of what it may see. */
export async function listen(env: Env, listener: Listener): Promise<void> {
  const { visible, stop } = listener;
  const { reach, owner, othersTools } = visible;
  const wide = reach === "all" ? tagOf("all") : tagOf("tenant", reach.tenant);
  const query = new URLSearchParams({ tag: othersTools.length > 0 ? wide : tagOf("owner", owner) });
  const connect = async (shard: number): Promise<void> => {
    const { webSocket: socket } = await objectOf(env, "DIRECTORY", String(shard)).fetch(
      `https://directory/?${query}`,
      { headers: { upgrade: "websocket" } },
    );
    if (!socket) return stop.abort();
    socket.addEventListener("message", ({ data }) => hear(listener, JSON.parse(data as string)));
    socket.addEventListener("close", () => stop.abort());
    socket.addEventListener("error", () => stop.abort());
    socket.accept();
    if (stop.signal.aborted) socket.close(1000);
    else stop.signal.addEventListener("abort", () => socket.close(1000));
  };
  await Promise.all(SHARDS.map((shard) => connect(shard).catch(() => stop.abort())));
}

function hear({ visible, isAuditor, onChange }: Listener, change: Change): void {
  const { owner, tenant } = change;
  if (visible.reach !== "all" && tenant !== (visible.reach.tenant ?? "")) return;
  const isOwn = owner === visible.owner;
  for (const list of ["calls", "history"] as const) {
    const tools = change[list] ?? [];
    const isNews =
      tools === "erased"
        ? isOwn || visible.othersTools.length > 0
        : tools.some((tool) => passes(visible, { owner, tool }));
    if (isNews) onChange(list);
  }
  if (change.sessions && (isAuditor || isOwn)) onChange("sessions");
}
