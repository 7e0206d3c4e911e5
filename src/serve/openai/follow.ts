import { EventSourceParserStream } from "eventsource-parser/stream";
import { ApiError } from "../../api/errors.ts";
import type { RunEvent } from "../../api/types.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Executor } from "../../executor/executor.ts";
import type { RunStarter } from "../../executor/runs.ts";
import { afterChange } from "../../room/room.ts";
import { backoffMs, pause } from "../../util/time.ts";

const MAX_RECONNECTS = 3;

/**
 * Starts the run, and gives each of its events once, the last being the `run` that ends, or waits for
 * more than its children's work.
 * A chat client cannot resume a stream, so a restart of the session's object is bridged here.
 */
export async function* eventsOf(
  { runs }: Executor,
  scope: Scope,
  starter: RunStarter,
): AsyncGenerator<RunEvent> {
  let stream = await starter.stream();
  let after = 0;
  for (let reconnects = 1; reconnects <= MAX_RECONNECTS; reconnects++) {
    let last: RunEvent | undefined;
    try {
      const messages = stream
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream());
      for await (const { id, data } of messages) {
        [after, reconnects] = [Number(id), 1];
        last = JSON.parse(data) as RunEvent;
        yield last;
      }
      const rested = last?.type === "run" && last.run.status !== "running" && last.run;
      if (rested && !(await runs.outwaitChildren(scope, rested))) return;
    } catch {
      // The object restarted. Its log has every event, so ask again.
    }
    await pause(backoffMs(100, reconnects));
    stream = await afterChange(runs.events(scope, starter, after));
  }
  throw new ApiError("storage_failed", "The run's events keep being cut off.");
}
