// A message's text is stored once. Listeners who resume go by the numbers of its deltas, so where
// each one ended is stored too.

import type { Stamped } from "../calls/state.ts";
import type { StoredRunEvent, Turn } from "./state.ts";

type Event = Stamped<StoredRunEvent>;

/** The events of one commit, as they are stored. Text that the next event repeats becomes its lengths. */
export function withoutRepeatedText(events: Event[]): Event[] {
  return events.map((event, index) => {
    const next = events[index + 1];
    if (event.type !== "text" || next?.type !== "turn") return event;
    if (!next.text.endsWith(event.deltas.join(""))) return event;
    return {
      type: "text.lengths",
      lengths: event.deltas.map(({ length }) => length),
      at: event.at,
    };
  });
}

/** The deltas of the event at `index` in a job's list, if it is text. */
export function deltasAt(events: readonly unknown[], index: number): string[] | undefined {
  const event = events[index] as Event;
  if (event.type === "text") return event.deltas;
  if (event.type !== "text.lengths") return undefined;
  const { text } = events[index + 1] as Turn;
  let end = text.length - event.lengths.reduce((sum, length) => sum + length, 0);
  return event.lengths.map((length) => {
    end += length;
    return text.slice(end - length, end);
  });
}
