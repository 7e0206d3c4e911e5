import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Run, RunEvent } from "../api/types.ts";
import { ToolpostError } from "./error.ts";
import { type ApiRequest, backoff, sleep, type Transport } from "./transport.ts";

const QUIET_PAUSE_MS = 1000;

/** A run's event, with what a page or a terminal needs to show it. */
export type RunUpdate = RunEvent & {
  id: number;
  /** The text that this event adds; empty for most kinds. */
  delta: string;
  /** The latest assistant message so far. A `reset` empties it, and a new message replaces it. */
  text: string;
};

/**
 * Follows the run that `run` reads until it ends or waits, across lost connections, and returns it.
 * `opening`, if given, starts the run and is the first connection. Events up to `after` are read
 * but not given, because the text so far depends on them.
 */
export async function* follow(
  transport: Transport,
  run: ApiRequest,
  { opening, after = 0 }: { opening?: ApiRequest; after?: number },
): AsyncGenerator<RunUpdate, Run> {
  const textAfter = trackText();
  const path = [...run.path, "events"];
  let lastId = 0;
  let fruitless = 0;
  for (let request = opening; ; request = undefined) {
    const headers = { "last-event-id": lastId ? String(lastId) : undefined };
    const stream = await transport.stream(request ?? { ...run, path, headers });
    let last: RunEvent | undefined;
    let closed = false;
    for await (const next of readEvents<RunEvent>(stream, run.signal)) {
      closed = next === "closed";
      if (next === "closed" || !(next.id > lastId)) continue;
      [lastId, last, fruitless] = [next.id, next.event, 0];
      const [delta, text] = [last.type === "text" ? last.delta : "", textAfter(last)];
      if (lastId > after) yield { ...last, id: lastId, delta, text };
    }

    if (closed && last?.type === "run" && last.run.status !== "running") return last.run;
    if (last) continue;
    // Either there was nothing left to send, or the run is quiet and a proxy lost patience.
    const current = await transport.json<Run>(run);
    if (current.status === "running") {
      await sleep(QUIET_PAUSE_MS, run.signal);
      continue;
    }
    // The run may have come to rest just after the connection closed, so look once more.
    if (closed && fruitless > 0) return current;
    if (fruitless > transport.retries) {
      const message = `The events of run ${current.runId} keep being cut off.`;
      throw new ToolpostError(
        { code: "network", message },
        { run: current, retryWith: run.retryWith },
      );
    }
    await sleep(backoff(fruitless++), run.signal);
  }
}

/** The events of one connection, and then `closed` unless it was cut off. */
export async function* readEvents<Event>(
  stream: ReadableStream,
  signal?: AbortSignal,
): AsyncGenerator<{ id: number; event: Event } | "closed", void> {
  const reader = stream
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  // A `fetch` of the user's own may not pass the signal on to the body.
  const cancel = (): void => void reader.cancel().catch(() => {});
  signal?.addEventListener("abort", cancel);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const next = await reader.read().catch(() => undefined);
      signal?.throwIfAborted();
      if (next?.done) yield "closed";
      if (!next?.value) return;
      yield { id: Number(next.value.id), event: JSON.parse(next.value.data) };
    }
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}

function trackText(): (event: RunEvent) => string {
  let finished = "";
  let draft: string | undefined;
  return (event) => {
    if (event.type === "text") draft = (draft ?? "") + event.delta;
    else if (event.type === "reset") draft = "";
    else if (event.type === "message")
      [finished, draft] = [event.message.content || finished, undefined];
    return draft ?? finished;
  };
}
