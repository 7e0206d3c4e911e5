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
    const reader = (await transport.stream(request ?? { ...run, path, headers }))
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .getReader();
    let last: RunEvent | undefined;
    let closed = false;
    try {
      for (;;) {
        const next = await reader.read().catch(() => undefined);
        run.signal?.throwIfAborted();
        closed = next?.done ?? false;
        if (!next?.value) break;
        const id = Number(next.value.id);
        if (!(id > lastId)) continue;
        [lastId, fruitless] = [id, 0];
        last = JSON.parse(next.value.data) as RunEvent;
        const [delta, text] = [last.type === "text" ? last.delta : "", textAfter(last)];
        if (id > after) yield { ...last, id, delta, text };
      }
    } finally {
      reader.cancel().catch(() => {});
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
