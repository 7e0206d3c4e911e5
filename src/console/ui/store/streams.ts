// The server's events, which keep the store current.

import { computed, signal } from "@preact/signals";
import { useIsFetching } from "@tanstack/preact-query";
import { useEffect } from "preact/hooks";
import type { Client, WatchOptions } from "../../../client/index.ts";
import { sleep } from "../../../client/transport.ts";
import { isPassing } from "./failures.ts";
import { reread } from "./reads.ts";

/** A quiet stream has a comment every 5 s. One with none for this long is dead, though still open. */
const SILENCE_MS = 12_000;

const isOnline = signal(navigator.onLine);
const isVisible = signal(!document.hidden);
addEventListener("online", () => (isOnline.value = true));
addEventListener("offline", () => (isOnline.value = false));
document.addEventListener("visibilitychange", () => (isVisible.value = !document.hidden));

/** A hidden tab holds no stream. It catches up when it is looked at again. */
const isAwake = computed(() => isOnline.value && isVisible.value);

const lostStreams = signal<AbortSignal[]>([]);

/** Whether what is on the screen may be out of date. */
export function useIsLost(): boolean {
  const failing = useIsFetching({ predicate: ({ state }) => state.fetchFailureCount > 0 });
  return failing > 0 || lostStreams.value.length > 0 || !isOnline.value;
}

/** Follows a stream until it ends or is refused, and anew whenever `key` changes. No key, no stream. */
export function useStream<Event>(
  key: string | undefined,
  open: (options: Omit<WatchOptions, "after">) => AsyncIterable<Event>,
  onEvent: (event: Event) => void,
): void {
  async function follow(signal: AbortSignal): Promise<void> {
    const onConnection = (isConnected: boolean): void => {
      const others = lostStreams.value.filter((lost) => lost !== signal);
      lostStreams.value = isConnected || signal.aborted ? others : [...others, signal];
    };
    signal.addEventListener("abort", () => onConnection(true));
    for (; !signal.aborted; await sleep(1000)) {
      try {
        for await (const event of open({ signal, onConnection })) onEvent(event);
        return;
      } catch (error) {
        // What the stream was about may be gone.
        if (!signal.aborted && !isPassing(error)) reread();
      }
    }
  }

  useEffect(() => {
    if (key === undefined || !isAwake.value) return;
    const stop = new AbortController();
    follow(stop.signal);
    return () => stop.abort();
  }, [key, isAwake.value]);
}

/** Keeps the lists current, and each call that is on the screen. */
export function useChanges(client: Client): void {
  useStream("changes", client.changes, ({ lists }) => {
    for (const list of lists) reread(list);
    if (lists.some((list) => list !== "sessions")) reread("call");
  });
}

/** Like `fetch`, but a GET fails once it has been silent for too long, so that it is tried again. */
export async function fetchUnlessSilent(url: string, init: RequestInit): Promise<Response> {
  if (init.method !== "GET") return fetch(url, init);
  const silent = new AbortController();
  let timer: number | undefined;
  const heard = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => silent.abort(), SILENCE_MS);
  };
  heard();
  const signal = AbortSignal.any([silent.signal, ...(init.signal ? [init.signal] : [])]);
  const response = await fetch(url, { ...init, signal });
  if (!response.body) return response;
  const watched = new TransformStream({
    transform(chunk, next) {
      heard();
      next.enqueue(chunk);
    },
    flush: () => clearTimeout(timer),
  });
  return new Response(response.body.pipeThrough(watched), response);
}
