// The Worker's side of watching a session, or the lists. It holds the caller's stream, so no object
// need stay awake for it. See `sessions/operations/watch.ts` and `directory/listeners.ts`.

import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../api/errors.ts";
import { CHANGING_LISTS } from "../api/filters.ts";
import type { ListsChanged } from "../api/types.ts";
import { type Caller, may } from "../auth/grants.ts";
import { fingerprintOfKey } from "../auth/keys.ts";
import type { Scope } from "../catalog/context.ts";
import { listen } from "../directory/listeners.ts";
import { objectOf } from "../objects/rpc.ts";
import { frameOf } from "../runs/feed.ts";
import type { Sight } from "../runs/shown.ts";
import { askLog } from "../sessions/object.ts";
import type { Env } from "../util/env.ts";
import { type Awaitable, pause } from "../util/time.ts";
import { visibleCalls } from "./access.ts";

/** A stream ends after either, and its listener connects again, to the Worker as it is then. */
const MAX_STREAM_MS = 60 * 60 * 1000;
/** Each round takes two of a request's 1,000 subrequests. */
const MAX_ROUNDS = 200;

const RECHECK_MS = 10_000;

/** Changes that come closer together are one event, since each makes its listener read a list. */
const CHANGES_EVERY_MS = 700;

export interface Watch {
  /** The ID of the last event that the caller has; 0 if it has none, or `now` if it wants none. */
  after: number | "now";
  /** End the stream once the session is at rest. */
  untilIdle?: boolean;
  /** Who the request's key or token names now. The stream ends if that throws, or has changed. */
  identify(): Awaitable<Caller>;
}

/** The events of the session in `log`, as SSE. Rejects if there is no such session. */
export async function watchSession(
  { caller, env }: Scope,
  log: string,
  sight: Sight,
  { after: start, untilIdle, identify }: Watch,
): Promise<ReadableStream<Uint8Array>> {
  const first = await askLog(env, log, "sessionEvents", { after: start, sight });
  const key = { id: caller.id, fingerprint: fingerprintOfKey(caller.id, env) };
  const { stop, recheck } = whileAllowed(caller, identify);
  const { signal } = stop;

  async function* rounds(): AsyncGenerator<string> {
    let [events, after] = [first, start];
    for (let round = 1; ; round++) {
      for await (const { text, id, type } of wholeEvents(events, signal)) {
        yield text;
        if (type === "session_deleted") return;
        after = id;
      }
      if (untilIdle || round === MAX_ROUNDS || typeof after !== "number") return;
      await waitForNews(env, log, after, signal);
      await recheck();
      if (signal.aborted) return;
      try {
        events = await askLog(env, log, "sessionEvents", { after, sight, key });
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        const isDeleted = error.code === "not_found";
        if (isDeleted) yield frameOf(after + 1, { type: "session_deleted" }, sight);
        return;
      }
    }
  }

  return streamOf(rounds(), stop);
}

/** Says, as SSE, which of the caller's lists have changed. The first event names them all. */
export async function watchLists(
  scope: Scope,
  { untilIdle, identify }: Omit<Watch, "after">,
): Promise<ReadableStream<Uint8Array>> {
  const { caller, env } = scope;
  const { stop } = whileAllowed(caller, identify);
  const changed = new Set(CHANGING_LISTS);
  let wake = (): void => {};
  stop.signal.addEventListener("abort", () => wake());
  await listen(env, {
    visible: visibleCalls(scope),
    isAuditor: may(caller, "audit"),
    onChange(list) {
      changed.add(list);
      wake();
    },
    stop,
  });

  async function* events(): AsyncGenerator<string> {
    for (let id = 1; !stop.signal.aborted; id++) {
      const event: ListsChanged = { type: "changed", lists: [...changed] };
      changed.clear();
      yield `id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
      if (untilIdle) return;
      await pause(CHANGES_EVERY_MS);
      if (changed.size > 0 || stop.signal.aborted) continue;
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  }

  return streamOf(events(), stop);
}

/** Aborts `stop` once the request names another caller or none, or the stream is too old. */
function whileAllowed(
  caller: Caller,
  identify: Watch["identify"],
): { stop: AbortController; recheck(): Promise<void> } {
  const stop = new AbortController();
  const endsAt = Date.now() + MAX_STREAM_MS;
  async function recheck(): Promise<void> {
    const now = await Promise.try(identify).catch(() => undefined);
    if (!isDeepStrictEqual(now, caller) || Date.now() > endsAt) stop.abort();
  }
  const timer = setInterval(recheck, RECHECK_MS);
  stop.signal.addEventListener("abort", () => clearInterval(timer));
  return { stop, recheck };
}

function streamOf(
  texts: AsyncGenerator<string>,
  stop: AbortController,
): ReadableStream<Uint8Array> {
  return new ReadableStream<string>({
    async pull(controller) {
      const { done, value } = await texts.next();
      if (!done) return controller.enqueue(value);
      stop.abort();
      controller.close();
    },
    cancel: () => stop.abort(),
  }).pipeThrough(new TextEncoderStream());
}

/** A crash can cut a stream anywhere. This gives only whole events, with the ID and type of the last. */
async function* wholeEvents(
  events: ReadableStream<Uint8Array>,
  signal: AbortSignal,
): AsyncGenerator<{ text: string; id: number; type: string }> {
  let rest = "";
  try {
    for await (const piece of events.pipeThrough(new TextDecoderStream(), { signal })) {
      const frames = (rest + piece).split("\n\n");
      rest = frames.pop() as string;
      const [, id, type] = /^id: (\d+)\nevent: (\w+)/.exec(frames.at(-1) ?? "") ?? [];
      if (type) yield { text: `${frames.join("\n\n")}\n\n`, id: Number(id), type };
    }
  } catch {
    // The journal has every event, so the next round goes on from the last whole one.
  }
}

/** Resolves when there may be events after this ID: the object closed the socket, or lost it. */
async function waitForNews(
  env: Env,
  log: string,
  after: number,
  signal: AbortSignal,
): Promise<void> {
  if (signal.aborted) return;
  const headers = { upgrade: "websocket" };
  const answer = await objectOf(env, "SESSIONS", log)
    .fetch(`https://log/${after}`, { headers })
    .catch(() => undefined);
  const socket = answer?.webSocket;
  if (!socket) return;
  const { promise, resolve } = Promise.withResolvers<unknown>();
  socket.addEventListener("close", resolve);
  socket.addEventListener("error", resolve);
  signal.addEventListener("abort", resolve);
  socket.accept();
  if (!signal.aborted) await promise;
  signal.removeEventListener("abort", resolve);
  socket.close(1000);
}
