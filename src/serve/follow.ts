// A run's events for a chat client, which cannot resume a stream. A restart of the session's object
// is bridged here.

import { createParser } from "eventsource-parser";
import { ApiError } from "../api/errors.ts";
import type { Run, RunEvent } from "../api/types.ts";
import type { Scope } from "../catalog/context.ts";
import type { RunAddress, Runs } from "../executor/runs.ts";
import { afterChange } from "../room/room.ts";
import { backoffMs, pause } from "../util/time.ts";

const MAX_RECONNECTS = 3;

/** How far a run has been followed. `batchesOf` moves it on. */
export interface Place {
  run: RunAddress;
  /** The number of the last event. */
  after: number;
  /** The run, if that event left it waiting or ended. */
  resting?: Run;
}

/**
 * Each event after `place` once, as many at a time as have arrived, until the run ends, or waits for
 * more than its children's work.
 */
export async function* batchesOf(
  runs: Runs,
  scope: Scope,
  place: Place,
  opened?: ReadableStream<Uint8Array>,
): AsyncGenerator<RunEvent[]> {
  for (let reconnects = 1; reconnects <= MAX_RECONNECTS; reconnects++) {
    const stream = opened ?? (await afterChange(runs.events(scope, place.run, place.after)));
    opened = undefined;
    const decoder = new TextDecoder();
    const batch: RunEvent[] = [];
    const parser = createParser({
      onEvent({ id, data }) {
        const event = JSON.parse(data) as RunEvent;
        batch.push(event);
        place.after = Number(id);
        if (event.type === "progress") return;
        place.resting =
          event.type === "run" && event.run.status !== "running" ? event.run : undefined;
      },
    });
    try {
      for await (const bytes of stream) {
        parser.feed(decoder.decode(bytes, { stream: true }));
        if (batch.length === 0) continue;
        reconnects = 1;
        yield batch.splice(0);
      }
      if (place.resting && !(await runs.outwaitChildren(scope, place.resting))) return;
    } catch {
      // The object restarted. Its log has every event, so ask again.
    }
    if (!place.resting) await pause(backoffMs(100, reconnects));
  }
  throw new ApiError("storage_failed", "The run's events keep being cut off.");
}
