import { followEvents } from "../runs/feed.ts";
import { isAtRest } from "../runs/state.ts";
import type { LiveRun } from "./run-operations.ts";

/** About how much a listener that is behind gets at a time. */
const CHUNK_CHARS = 64 * 1024;

/**
 * A run's events after number `after`, as SSE, until it ends or waits. The listener pulls and the
 * run never pushes, so one that is slow or gone costs the run nothing.
 */
export function streamEvents(job: LiveRun, after: number): ReadableStream<Uint8Array> {
  const feed = followEvents(job.events);
  const encoder = new TextEncoder();

  function take(): string {
    let text = "";
    while (text.length < CHUNK_CHARS) {
      const next = feed.next().value;
      if (!next) break;
      const [id, event] = next;
      if (id > after) text += `id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
    }
    return text;
  }

  return new ReadableStream({
    async pull(controller) {
      let text = take();
      while (!text) {
        if (isAtRest(job.state) || job.fault) return controller.close();
        await job.changed();
        text = take();
      }
      controller.enqueue(encoder.encode(text));
    },
  });
}
