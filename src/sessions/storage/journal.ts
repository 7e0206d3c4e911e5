// A session's public events, in one order across all its jobs. A session has a journal only from
// when it is first watched, so others pay nothing for it.
//
// Each row is one event, with the text that was streamed since the row before. An event's ID follows
// from its row, and text takes the IDs in between. So text that a crash loses leaves IDs unused,
// and no ID ever has two meanings.

import type { SessionEvent } from "../../api/types.ts";
import { firstRowOf, JOB_RANGES, type Store } from "./store.ts";

const IDS_PER_ROW = 1000;
/** A journal is numbered from the time when it was made, so none has an ID below this. */
export const LEAST_ID = Date.UTC(2000, 0) * IDS_PER_ROW;
const ROW_ZERO = firstRowOf(JOB_RANGES.journal);

interface Text {
  runId: string;
  deltas: string[];
}

interface Row {
  text?: Text;
  event?: SessionEvent;
}

export class Journal {
  readonly #store: Store;
  readonly #ctx: DurableObjectState;
  /** Its first row, which holds nothing, and its last. Null if there is no journal. */
  #bounds: { first: number; last: number } | null | undefined;
  /** Text that is not stored yet. It counts for as long as `follows` is the last row. */
  #tail: (Text & { follows: number }) | undefined;
  #change: PromiseWithResolvers<void> | undefined;
  #readers = 0;

  constructor(store: Store, ctx: DurableObjectState) {
    this.#store = store;
    this.#ctx = ctx;
  }

  get isKept(): boolean {
    return this.#readBounds() !== null;
  }

  /** The ID before the first event. */
  get firstId(): number {
    return idOf(this.#readBounds()?.first ?? ROW_ZERO);
  }

  get lastId(): number {
    return idOf(this.#lastRow()) + (this.#unstored()?.deltas.length ?? 0);
  }

  /** The ID after which the present conversation begins. */
  get conversationId(): number {
    return this.#store.getKey("journal:reset") ?? this.firstId;
  }

  /** Whether the ID is from this journal, and not from that of a session which was deleted. */
  knows(id: number): boolean {
    return this.isKept && id >= this.firstId && id < idOf(this.#lastRow() + 1);
  }

  /** Makes the journal, with what `fill` adds. It is numbered from the time, above any earlier one. */
  open(fill: () => void): void {
    try {
      this.#store.commit(() => {
        const first = ROW_ZERO + Date.now();
        this.#store.write(first, "journal", {});
        this.#store.setKey("journal", first);
        this.#bounds = undefined;
        fill();
      });
    } finally {
      this.#bounds = undefined;
    }
  }

  /** Belongs inside the commit of what it tells of. */
  add(event: SessionEvent | undefined): void {
    if (!this.isKept) return;
    const { runId, deltas } = this.#unstored() ?? {};
    const row = { text: deltas && { runId, deltas }, event };
    const next = this.#store.write(this.#lastRow() + 1, "journal", row);
    if (event?.type === "session_reset") this.#store.setKey("journal:reset", idOf(next - 1));
    // Read again when it is next needed, since the commit may yet fail.
    this.#bounds = undefined;
    this.wake();
  }

  /** Listeners hear of it at the next `wake`. */
  addText(runId: string, delta: string): void {
    if (!this.isKept) return;
    if (this.#unstored()?.deltas.length === IDS_PER_ROW - 1) {
      this.#store.commit(() => this.add(undefined));
    }
    this.#tail = this.#unstored() ?? { runId, deltas: [], follows: this.#lastRow() };
    this.#tail.deltas.push(delta);
  }

  /** The events after this ID, each with its own. Stop reading before any `await`. */
  *after(after: number): Generator<[id: number, event: SessionEvent]> {
    let before = ROW_ZERO + Math.floor(after / IDS_PER_ROW);
    for (const [last, { text, event }] of this.#store.readValues<Row>(before + 1)) {
      yield* textEvents(text, idOf(before), after);
      if (event) yield [idOf(last), event];
      before = last;
    }
    yield* textEvents(this.#unstored(), idOf(before), after);
  }

  get readers(): number {
    return this.#readers;
  }

  /** A stream counts as one of the `readers` until it disposes of this. */
  countReader(): Disposable {
    this.#readers++;
    return { [Symbol.dispose]: () => this.#readers-- };
  }

  /** Resolves at the next `wake`. */
  changed(): Promise<void> {
    this.#change ??= Promise.withResolvers();
    return this.#change.promise;
  }

  /** Tells listeners that there is news. An idle one waits for its socket to close. */
  wake(): void {
    this.#change?.resolve();
    this.#change = undefined;
    for (const socket of this.#ctx.getWebSockets()) {
      if (socket.readyState === WebSocket.OPEN) socket.close(1000);
    }
  }

  /** The log's storage has been erased. */
  forget(): void {
    this.#bounds = this.#tail = undefined;
    this.wake();
  }

  #readBounds(): { first: number; last: number } | null {
    if (this.#bounds !== undefined) return this.#bounds;
    const first = this.#store.getKey("journal");
    this.#bounds = first === undefined ? null : { first, last: this.#store.lastRow() };
    return this.#bounds;
  }

  #lastRow(): number {
    return this.#readBounds()?.last ?? ROW_ZERO;
  }

  #unstored(): (Text & { follows: number }) | undefined {
    return this.#tail?.follows === this.#lastRow() ? this.#tail : undefined;
  }
}

function idOf(row: number): number {
  return (row - ROW_ZERO) * IDS_PER_ROW;
}

function* textEvents(
  text: Text | undefined,
  from: number,
  after: number,
): Generator<[number, SessionEvent]> {
  if (!text) return;
  const { runId, deltas } = text;
  for (let index = Math.max(0, after - from); index < deltas.length; index++) {
    yield [from + index + 1, { type: "text", runId, delta: deltas[index] as string }];
  }
}
