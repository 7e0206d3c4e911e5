// The isolate's room. The Worker and many objects can share one isolate, which dies with all their
// work if it runs out of memory. So whatever keeps memory across an `await` counts it here, and
// work that would not fit waits or is refused.
//
// Requests and objects share only numbers, since a promise or a timer belongs to the one that made
// it. Whoever waits polls with a timer of its own.

import { ApiError, libraryCodeOf } from "../api/errors.ts";
import { backoffMs, pause } from "../util/time.ts";

const KiB = 1024;
const MiB = 1024 * KiB;

/** Of 128 MB. The rest is for the code, the tools, and copies that do not outlast an `await`. */
const ROOM = 56 * MiB;

/**
 * What can be held, in the order that work comes to need it, and how much of the room each may fill.
 * Work waits only for a later stage than those it holds, and only while that stage or a later one
 * is in use. So no wait is circular, and what is larger than the room still runs, by itself.
 */
const SHARES = {
  /** A request, apart from its body. */
  request: 24 * MiB,
  /** A body as it arrives. */
  upload: 12 * MiB,
  /** A body once it is parsed. */
  body: 20 * MiB,
  /** Results that wait to be answered, as those of a batch or an inbox page do. */
  results: 24 * MiB,
  /** What an object has been sent. */
  argument: 20 * MiB,
  /** A run or a call in an object's memory. */
  job: 32 * MiB,
  /** A history that a model is being asked about. */
  turn: 40 * MiB,
  /** An object's reply, until the Worker has read it. */
  reply: 16 * MiB,
  /** The Worker's answer, until the caller has read it. */
  answer: 24 * MiB,
};

export type Stage = keyof typeof SHARES;
const STAGES = Object.keys(SHARES) as Stage[];

/** Small holds have `RESERVE` to themselves at each stage, so that large work cannot shut them out. */
export const SMALL = 256 * KiB;
const RESERVE = 2 * MiB;

/** How long work that has not begun waits before it is refused. */
export const PATIENCE_MS = 10_000;

/**
 * A request that is cancelled, or an object that is reset, runs no `finally`. But its timers stop,
 * so a hold lapses unless a timer renews it. Below `QUIET` in all, holds are spared that cost.
 */
const LEASE_MS = 5000;
const RENEW_MS = 1000;
const QUIET = MiB;

/** Not a `Set`, which makes a new table each time that it empties. */
const holds: Hold[] = [];
const tallies = Object.fromEntries(STAGES.map((stage) => [stage, { all: 0, small: 0 }])) as Record<
  Stage,
  { all: number; small: number }
>;
let total = 0;
let sweptAt = 0;

/** Memory that is in use, whether or not there was room. It keeps nothing alive but itself. */
export class Hold implements Disposable {
  readonly #stage: Stage;
  #bytes = 0;
  /** Where it is in `holds`, while it is counted. */
  #place = -1;
  #renewedAt = 0;
  #timer: ReturnType<typeof setInterval> | undefined;
  #isReleased = false;

  constructor(stage: Stage, bytes: number) {
    this.#stage = stage;
    this.grow(bytes);
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Also renews the hold, and counts it again if it had lapsed. */
  grow(bytes: number): void {
    if (this.#isReleased) return;
    this.#uncount();
    this.#bytes += bytes;
    this.#renewedAt = Date.now();
    this.#place = holds.push(this) - 1;
    this.#tally(1);
    if (total > QUIET) this.#timer ??= setInterval(() => this.grow(0), RENEW_MS);
  }

  /** Whether there would be room for this hold and `more`, were it taken anew. */
  fits(more = 0): boolean {
    this.#uncount();
    const fits = hasRoom(this.#stage, this.#bytes + more);
    this.grow(0);
    return fits;
  }

  release(): void {
    this.#isReleased = true;
    this.#uncount();
    if (this.#timer !== undefined) clearInterval(this.#timer);
  }

  [Symbol.dispose](): void {
    this.release();
  }

  /** Stops counting the holds whose owners have gone. */
  static sweep(): void {
    const now = Date.now();
    if (Math.abs(now - sweptAt) < RENEW_MS) return;
    sweptAt = now;
    for (const hold of [...holds]) if (now - hold.#renewedAt > LEASE_MS) hold.#uncount();
  }

  #uncount(): void {
    if (this.#place < 0) return;
    const last = holds.pop() as Hold;
    if (last !== this) holds[this.#place] = last;
    last.#place = this.#place;
    this.#place = -1;
    this.#tally(-1);
  }

  #tally(sign: 1 | -1): void {
    const bytes = sign * this.#bytes;
    total += bytes;
    tallies[this.#stage].all += bytes;
    if (this.#bytes <= SMALL) tallies[this.#stage].small += bytes;
  }
}

export function hasRoom(stage: Stage, bytes: number): boolean {
  Hold.sweep();
  const { all, small } = tallies[stage];
  if (bytes <= SMALL && small < RESERVE) return true;
  if (!isClear(stage) && all + bytes > SHARES[stage]) return false;
  if (total + bytes <= ROOM) return true;
  const ahead = STAGES.slice(STAGES.indexOf(stage));
  return ahead.reduce((sum, later) => sum + tallies[later].all, 0) < RESERVE;
}

/** Whether so little is held for `stage` that it is not worth weighing what comes next. */
export function isClear(stage: Stage): boolean {
  return tallies[stage].all < RESERVE;
}

/** Throws `busy` if there is no room now. */
export function takeRoom(stage: Stage, bytes: number): Hold {
  if (!hasRoom(stage, bytes)) throw busy();
  return new Hold(stage, bytes);
}

/** Throws `busy` after `patienceMs`, and the signal's reason if that fires. */
export async function waitForRoom(
  stage: Stage,
  bytes: number,
  { patienceMs = PATIENCE_MS, signal }: { patienceMs?: number; signal?: AbortSignal } = {},
): Promise<Hold> {
  const giveUpAt = Date.now() + patienceMs;
  for (let look = 1; !hasRoom(stage, bytes); look++) {
    if (Date.now() >= giveUpAt) throw busy();
    await pause(backoffMs(10, Math.min(look, 5)), signal);
    signal?.throwIfAborted();
  }
  return new Hold(stage, bytes);
}

/** Throw it only while nothing has been changed, since clients send any request again after it. */
export function busy(): ApiError {
  const message = "The Worker has no memory to spare, and nothing was done. Try again shortly.";
  return new ApiError("busy", message, { retryAfter: "2" });
}

export function isBusy(error: unknown): boolean {
  return error instanceof ApiError && libraryCodeOf(error) === "busy";
}

/** For a step that follows a change, after which `busy` would no longer be true. */
export async function afterChange<T>(step: Promise<T>): Promise<T> {
  try {
    return await step;
  } catch (cause) {
    throw isBusy(cause) ? new Error("There was no room to go on.", { cause }) : cause;
  }
}
