// A run's public events, read from its stored ones. Their numbers follow from the log alone, so
// they are the same for every listener, now and after a restart.

import type { AssistantMessage, RunEvent, SessionEvent } from "../api/types.ts";
import type { JobState } from "../calls/job.ts";
import { type CallRecord, haltsCall, type Stamped, viewCall } from "../calls/state.ts";
import { deltasAt } from "./deltas.ts";
import { publicMessage, turnMessage } from "./history/messages.ts";
import { type Sight, withinSight } from "./shown.ts";
import {
  applyRunEvent,
  ifSmall,
  type RunState,
  runStateOf,
  type StoredRun,
  type StoredRunEvent,
  viewRun,
} from "./state.ts";
import type { Briefing } from "./steering.ts";

/** About how much a listener that is behind gets at a time. */
export const CHUNK_CHARS = 64 * 1024;

type NumberedEvent = [id: number, event: RunEvent];

export interface FeedSource {
  /** The run's own list, which grows as it works. */
  events: StoredRun;
  /** Whether more events can come without anyone acting. */
  isLive(): boolean;
  changed(): Promise<void>;
}

export interface Listener {
  /** The number of the last event that it has. */
  after: number;
  /** It is sent nothing from before this steered message arrived. */
  since?: string;
  sight: Sight;
}

/**
 * A run's events for one listener, as SSE, until it ends or waits. The listener pulls and the
 * run never pushes, so one that is slow or gone costs the run nothing.
 */
export function streamEvents(
  source: FeedSource,
  { after, since, sight }: Listener,
): ReadableStream<Uint8Array> {
  const feed = followEvents(source.events, since);
  const encoder = new TextEncoder();

  function take(): string {
    let text = "";
    while (text.length < CHUNK_CHARS) {
      const next = feed.next().value;
      if (!next) break;
      const [id, event] = next;
      if (id > after) text += frameOf(id, event, sight);
    }
    return text;
  }

  return new ReadableStream({
    async pull(controller) {
      let text = take();
      while (!text) {
        if (!source.isLive()) return controller.close();
        await source.changed();
        text = take();
      }
      controller.enqueue(encoder.encode(text));
    },
  });
}

/** One event as SSE. */
export function frameOf(id: number, event: SessionEvent, sight: Sight): string {
  const shown = event.type === "call" ? { ...event, call: withinSight(event.call, sight) } : event;
  return `id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(shown)}\n\n`;
}

/**
 * Yields each event in turn, and `undefined` whenever it has caught up with `events`. That list may
 * grow between calls, and so may the deltas of a `text` at its end.
 */
export function* followEvents(
  events: StoredRun,
  since?: string,
): Generator<NumberedEvent | undefined, never> {
  const state = runStateOf([events[0]]);
  let id = 1;
  if (!since) yield [id, { type: "run", run: viewRun(state) }];
  for (let index = 1; ; index++) {
    while (index >= events.length) yield undefined;
    const event = events[index] as Stamped<StoredRunEvent>;
    if (event.type === "run.steered" && event.messageId === since) since = undefined;
    const deltas = deltasAt(events, index);
    if (deltas && since) {
      id += deltas.length;
      continue;
    }
    if (deltas) {
      let sent = 0;
      while (sent < deltas.length || index === events.length - 1) {
        const delta = deltas[sent];
        if (delta !== undefined) sent++;
        yield delta === undefined ? undefined : [++id, { type: "text", delta }];
      }
      continue;
    }
    applyRunEvent(state, event);
    if (event.type === "text.reset") id += event.skip ?? 0;
    for (const published of publish(event, state)) {
      id++;
      if (!since) yield [id, published];
    }
  }
}

/** What callers see of a stored event, which has just been applied to `state`. */
export function publish(event: StoredRunEvent, state: RunState): RunEvent[] {
  switch (event.type) {
    case "text.reset":
      return [{ type: "reset" }];
    case "reasoning":
      return [{ type: "reasoning", delta: event.text }];
    case "turn":
      return [{ type: "message", message: publicMessage(turnMessage(event)) as AssistantMessage }];
    case "run.briefed":
      return inputEvents(state.steps.at(-1) as Briefing);
    case "run.steered": {
      const run = { type: "run", run: viewRun(state) } as const;
      // The answer to a question is seen at once, as that call's result.
      const isAnswer = event.input === undefined && event.aside === undefined;
      return isAnswer ? [run, { type: "input", messageId: event.messageId }] : [run];
    }
    case "run.retracted":
      return [{ type: "run", run: viewRun(state) }];
    case "run.began":
    case "run.waiting":
    case "run.ended":
      return [...inputEvents(state.lastNews), { type: "run", run: viewRun(state) }];
    default:
      return state.ending ? [] : callEvents(event, state);
  }
}

function inputEvents(news: Briefing | undefined): RunEvent[] {
  return (news?.messages ?? []).map(({ messageId, input }) => ({
    type: "input",
    messageId,
    input: ifSmall(input),
  }));
}

export function callEvents(event: StoredRunEvent, { calls, origin }: JobState): RunEvent[] {
  if (event.type === "call.progress") {
    const { callId, progress, total, message } = event;
    return [{ type: "progress", callId, progress, total, message }];
  }
  const goesOn =
    event.type === "call.resumed" || (event.type === "call.decided" && event.action === "approve");
  if (!goesOn && !haltsCall(event)) return [];
  return [{ type: "call", call: viewCall(calls.get(event.callId) as CallRecord, origin) }];
}
