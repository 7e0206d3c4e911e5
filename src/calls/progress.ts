import type { Progress } from "../api/types.ts";

/** So many updates go out as they come. After those, one goes in each `PAUSE_MS`. */
const UNPACED = 10;
const PAUSE_MS = 100;

/** Coalesces one call's updates, since each may cross from an object to the Worker and wait there. */
export class ProgressPacer {
  readonly #send: (update: Progress) => void;
  #reported = 0;
  #latest: Progress | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(send: (update: Progress) => void) {
    this.#send = send;
  }

  report = (update: Progress): void => {
    this.#latest = update;
    if (++this.#reported <= UNPACED) this.flush();
    else this.#timer ??= setTimeout(this.flush, PAUSE_MS);
  };

  /** Sends the update that was being held back, if there is one. */
  flush = (): void => {
    const update = this.#latest;
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#latest = this.#timer = undefined;
    if (update) this.#send(update);
  };
}
