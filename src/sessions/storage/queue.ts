import { type Agenda, QUEUE_ENTRY } from "./agenda.ts";
import { JOB_RANGES, type Store } from "./store.ts";

/**
 * Whose turn it is among a session's runs, which go by the number of their job. It stores nothing
 * until a run is queued. The methods that write belong inside a commit.
 */
export class RunQueue {
  readonly #store: Store;
  readonly #agenda: Agenda;

  constructor(store: Store, agenda: Agenda) {
    this.#store = store;
    this.#agenda = agenda;
  }

  /** The run whose turn it is, or was last. Every earlier one has ended. */
  current(): number | undefined {
    return this.#store.getKey("turn") ?? this.#store.lastJob(JOB_RANGES.runs);
  }

  /** The runs behind it, in order. */
  queued(): number[] {
    return this.#store.keysStartingWith("queued:").map(([, job]) => job);
  }

  /** Call it before the run's first event is stored. */
  join(job: number, { isQueued }: { isQueued?: boolean }): void {
    const store = this.#store;
    if (isQueued) {
      store.setKey("turn", this.current() as number);
      store.setKey(`queued:${job}`, job);
    } else {
      store.deleteKey("turn");
    }
  }

  /** The run has ended. If it had the turn, the next gets that, and the alarm begins it. */
  leave(job: number): void {
    const store = this.#store;
    const turn = store.getKey("turn");
    if (turn === undefined) return;
    store.deleteKey(`queued:${job}`);
    const [next] = this.queued();
    if (turn !== job || next === undefined) return;
    store.deleteKey(`queued:${next}`);
    store.setKey("turn", next);
    this.#agenda.wakeAt(QUEUE_ENTRY, Date.now());
  }
}
