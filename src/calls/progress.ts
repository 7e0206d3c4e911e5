import type { Progress } from "../api/types.ts";
import { hideSecrets } from "../telemetry/log.ts";

/** So many updates go out as they come. After those, one goes in each pause. */
const UNPACED = 10;

const MAX_MESSAGE_CHARS = 1000;

/** Coalesces one call's updates, since each may be stored, or cross from an object to the Worker. */
export class ProgressPacer {
  readonly #send: (update: Progress) => void;
  readonly #secrets: readonly string[];
  readonly #pauseMs: number;
  #reported = 0;
  #latest: Progress | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(send: (update: Progress) => void, secrets: readonly string[], pauseMs = 100) {
    this.#send = send;
    this.#secrets = secrets;
    this.#pauseMs = pauseMs;
  }

  report = (update: Progress): void => {
    this.#latest = update;
    if (++this.#reported <= UNPACED) this.flush();
    else this.#timer ??= setTimeout(this.flush, this.#pauseMs);
  };

  /** Sends the update that was being held back, if there is one. */
  flush = (): void => {
    const update = this.#latest;
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#latest = this.#timer = undefined;
    if (!update) return;
    const { progress, total, message } = update;
    const shown = message && hideSecrets(String(message), this.#secrets);
    this.#send({ progress, total, message: shown?.slice(0, MAX_MESSAGE_CHARS).toWellFormed() });
  };
}
