import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Run, RunEvent } from "../api.ts";
import { ToolpostError } from "./error.ts";
import { type ApiRequest, backoff, sleep, type Transport } from "./transport.ts";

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
 * `opening`, if given, starts the run and is the first connection.
 */
export async function* follow(
  transport: Transport,
  run: ApiRequest,
  { opening, after = 0 }: { opening?: ApiRequest; after?: number },
): AsyncGenerator<RunUpdate, Run> {
  const describe = trackText();
  let lastId = after;
  let request = opening;
  for (let fruitless = 0; ; request = undefined) {
    const headers = { "last-event-id": lastId ? String(lastId) : undefined };
    const body = await transport.stream(
      request ?? { ...run, path: [...run.path, "events"], headers },
    );
    const reader = body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream({ onComment: () => (fruitless = 0) }))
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
        yield { ...last, id, ...describe(last) };
      }
    } finally {
      reader.cancel().catch(() => {});
    }

    if (closed && last?.type === "run" && last.run.status !== "running") return last.run;
    if (last) continue;
    // Either there was nothing left to send, or the run is quiet and a proxy lost patience.
    const current = await transport.json<Run>(run);
    if (closed && current.status !== "running" && fruitless > 0) return current;
    if (current.status !== "running" && fruitless > transport.retries) {
      const message = `The events of run ${current.runId} keep being cut off.`;
      throw new ToolpostError({ code: "network", message }, { run: current });
    }
    await sleep(backoff(fruitless++), run.signal);
  }
}

function trackText(): (event: RunEvent) => { delta: string; text: string } {
  let finished = "";
  let draft: string | undefined;
  return (event) => {
    let delta = "";
    if (event.type === "text") {
      delta = event.delta;
      draft = (draft ?? "") + delta;
    } else if (event.type === "reset") {
      draft = "";
    } else if (event.type === "message") {
      const { content } = event.message;
      // A provider that does not stream gives its text only here.
      if (content.startsWith(draft ?? "")) delta = content.slice(draft?.length);
      [finished, draft] = [content || finished, undefined];
    }
    return { delta, text: draft ?? finished };
  };
}
