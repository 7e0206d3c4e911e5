import { type Hold, hasRoom, waitForRoom } from "../../room/room.ts";
import { weighText } from "../../util/weigh.ts";
import type { RunJob } from "../job.ts";
import type { Window } from "./window.ts";

/** Until its request has been sent, a prompt is held as messages, as JSON and as bytes. */
const COPIES = 3;
const REQUEST_BYTES = 32 * 1024;
const TOOL_BYTES = 1024;

/**
 * A turn's window, and its room in memory. Waiting for the model needs neither, so both are let go
 * once the request has been sent, and taken again for a retry.
 */
export class HeldWindow implements Disposable {
  readonly #job: RunJob;
  #room: Hold | undefined;
  #window: Window | undefined;

  constructor(job: RunJob) {
    this.#job = job;
  }

  /** Waits, for as long as it takes, until the isolate has room to ask a model about the window. */
  async hold(): Promise<void> {
    if (this.#window) return;
    this.#room?.release();
    const bytes = this.#weigh();
    if (!hasRoom("turn", bytes)) this.#window = undefined;
    const options = { patienceMs: Infinity, signal: this.#job.signal };
    this.#room = await waitForRoom("turn", bytes, options);
    this.#window = this.read();
  }

  /** Keep it across an `await` only while it is held. */
  read(): Window {
    return this.#window ?? this.#job.window();
  }

  /** After a summary has been stored. */
  refresh(): void {
    this.#window = this.#job.window();
  }

  letGo(): void {
    this.#window = undefined;
    this.#room?.grow(REQUEST_BYTES - this.#room.bytes);
  }

  [Symbol.dispose](): void {
    this.#room?.release();
  }

  /** Reads the window, and gives what a request with it takes. */
  #weigh(): number {
    this.refresh();
    const { entries, summary } = this.read();
    const { instructions = "" } = this.#job.state;
    const preamble = weighText(instructions) + this.#job.contracts().length * TOOL_BYTES;
    const history = entries.reduce((sum, { bytes }) => sum + bytes, weighText(summary?.text ?? ""));
    return REQUEST_BYTES + COPIES * (preamble + history);
  }
}
