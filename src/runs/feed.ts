// A run's public events, read from its stored ones. Their numbers follow from the log alone, so
// they are the same for every listener, now and after a restart.
import type { AssistantMessage, RunEvent } from "../api/types.ts";
import { viewCall } from "../calls/ledger.ts";
import type { CallRecord } from "../calls/record.ts";
import type { JobEvent, JobEvents, Stamped } from "./events.ts";
import { applyEvent, type RunJob, stateOf, viewRun } from "./state.ts";
import { publicMessage, turnMessage } from "./transcript.ts";

export type NumberedEvent = [id: number, event: RunEvent];

/**
 * Yields each event in turn, and `undefined` whenever it has caught up with `events`. That list may
 * grow between calls, and so may the deltas of a `text` at its end.
 */
export function* followEvents(events: JobEvents): Generator<NumberedEvent | undefined, never> {
  const state = stateOf([events[0]]) as RunJob;
  let id = 0;
  yield [++id, { type: "run", run: viewRun(state) }];
  for (let index = 1; ; index++) {
    while (index >= events.length) yield undefined;
    const event = events[index] as Stamped<JobEvent>;
    if (event.type === "text") {
      let sent = 0;
      while (sent < event.deltas.length || index === events.length - 1) {
        const delta = event.deltas[sent];
        if (delta !== undefined) sent++;
        yield delta === undefined ? undefined : [++id, { type: "text", delta }];
      }
      continue;
    }
    applyEvent(state, event);
    if (event.type === "text.reset") id += event.skip ?? 0;
    const published = publish(event, state);
    if (published) yield [++id, published];
  }
}

function publish(event: JobEvent, state: RunJob): RunEvent | undefined {
  switch (event.type) {
    case "text.reset":
      return { type: "reset" };
    case "turn":
      return { type: "message", message: publicMessage(turnMessage(event)) as AssistantMessage };
    case "run.waiting":
    case "run.ended":
      return { type: "run", run: viewRun(state) };
    case "call.decided":
      return event.action === "approve" ? callEvent(event.callId, state) : undefined;
    case "call.held":
    case "call.unknown":
    case "call.ended":
      return callEvent(event.callId, state);
    default:
      return undefined;
  }
}

function callEvent(callId: string, { calls, origin, run }: RunJob): RunEvent | undefined {
  if (run.ending) return undefined;
  return { type: "call", call: viewCall(calls.get(callId) as CallRecord, origin) };
}
