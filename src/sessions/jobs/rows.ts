// How one job's events become rows. Each method belongs inside a commit.

import type { JobState } from "../../calls/job.ts";
import type { Stamped } from "../../calls/state.ts";
import type { Hold } from "../../room/room.ts";
import { withoutRepeatedText } from "../../runs/deltas.ts";
import { showOutcome } from "../../runs/history/messages.ts";
import { ifSmall } from "../../runs/state.ts";
import type { Steer } from "../../runs/steering.ts";
import { weighJson } from "../../util/weigh.ts";
import { firstRowOf } from "../storage/store.ts";
import { laterEvents, openingEvents } from "./publish.ts";
import type { Shared } from "./shared.ts";
import { type JobEvent, type JobEvents, keysOf, runKey, stateOf } from "./state.ts";

/** Once a run would hold this much in memory, only outputs up to `SMALL_CHARS` join it. */
const KEPT_BYTES = 4_000_000;
const SMALL_CHARS = 500;

export class JobRows {
  readonly #log: Shared;
  readonly #number: number;
  readonly #first: JobEvents[0];
  readonly #room: Hold;
  #next: number | undefined;
  /** The job as the journal has been told of it. Its own state changes only after a commit. */
  #published: JobState | undefined;

  /** `room` is the job's, and grows by what stays in its events. */
  constructor(log: Shared, number: number, first: JobEvents[0], room: Hold) {
    this.#log = log;
    this.#number = number;
    this.#first = first;
    this.#room = room;
  }

  /** Stores the first event, and the keys by which the job is found. */
  begin(): void {
    const { store, queue, journal } = this.#log;
    const first = this.#first;
    if (first.type === "run.started") queue.join(this.#number, first);
    this.#next = store.write(firstRowOf(this.#number), first.type, first);
    for (const key of keysOf(first)) store.setKey(key, this.#number);
    if (journal.isKept) for (const event of openingEvents(stateOf([first]))) journal.add(event);
  }

  append(events: Stamped<JobEvent>[]): void {
    const { store, conversation, queue, journal } = this.#log;
    const published = journal.isKept
      ? (this.#published ?? stateOf(store.readJob(this.#number) as JobEvents))
      : undefined;
    this.#published = undefined;
    let row = this.#next ?? store.nextRowOf(this.#number);
    const written = new Map<JobEvent, string>();
    const jsonOf = (event: JobEvent): string => written.getOrInsertComputed(event, JSON.stringify);
    for (const event of events) {
      if (event.type === "run.steered") row = this.#storeSteer(event, row);
      row = this.#storeLargeOutput(event, row);
      if (event.type !== "text") this.#room.grow(weighJson(jsonOf(event)));
      if (event.type === "summary" && !event.onlyFor) conversation.markSummarised(this.#number);
      if (event.type === "call.ended" && event.refused) this.#forgetInput();
      if (event.type === "run.ended") queue.leave(this.#number);
      if (published) for (const news of laterEvents(published, event)) journal.add(news);
    }
    const json = `[${withoutRepeatedText(events).map(jsonOf)}]`;
    this.#next = store.writeJson(row, (events.at(-1) as JobEvent).type, json);
    this.#published = published;
  }

  /** Its ID names the run too. A large input moves to `row`. Returns the next free row. */
  #storeSteer(event: Steer, row: number): number {
    const { store } = this.#log;
    const { input } = event;
    store.setKey(runKey(event.messageId), this.#number);
    if (input === ifSmall(input)) return row;
    Object.assign(event, { input: undefined, aside: row });
    return store.write(row, "value", input);
  }

  /** Takes a direct call's input out of storage. A run's stays in its model's own message. */
  #forgetInput(): void {
    const first = this.#first;
    if (first.type !== "call.opened") return;
    const origin = { ...first.origin, meta: undefined };
    const emptied = { ...first, origin, call: { ...first.call, input: null } };
    this.#log.store.replace(firstRowOf(this.#number), first.type, emptied);
  }

  /**
   * Moves a run's output out of its event and to `row`, if no model is shown it whole or the run
   * holds too much. Returns the next free row.
   */
  #storeLargeOutput(event: Stamped<JobEvent>, row: number): number {
    const isDirect = this.#first.type === "call.opened";
    if (isDirect || !("outcome" in event) || event.outcome.status !== "ok") return row;
    const { store, runtime } = this.#log;
    const { resultChars } = runtime.limits;
    const { output, ...rest } = event.outcome;
    const json = JSON.stringify(output) ?? "";
    const fits = json.length <= SMALL_CHARS || this.#room.bytes + weighJson(json) < KEPT_BYTES;
    if (fits && json.length <= resultChars) return row;
    const shown = showOutcome(event.outcome, resultChars);
    const aside = { output: row, shown: store.write(row, "value", output) };
    event.outcome = { ...rest, aside };
    return store.write(aside.shown, "value", shown);
  }
}
