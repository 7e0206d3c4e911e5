// The room that one request to the Worker takes, from its arrival until its answer has been read.

import { ApiError } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import { TimeoutError, within } from "../util/time.ts";
import { isLight, weighDecoded, weighJson, weighText } from "../util/weigh.ts";
import { Hold, SMALL, takeRoom, waitForRoom } from "./room.ts";
import { chunksOf, whileRead } from "./streams.ts";

/** A request in flight, with a body of a few kilobytes. */
const REQUEST_BYTES = 16 * 1024;
const INCLUDED_BYTES = 4 * 1024;

/** How long a large body may take to arrive, since it keeps its room from others meanwhile. */
const UPLOAD_MS = 120_000;

/** Such as Hono's `c.req`. */
interface Incoming {
  raw: Request;
  [ROOM]?: RequestRoom;
}

/** A property, since a `WeakMap` of short-lived keys is costly to collect. */
const ROOM = Symbol("room");

export function roomOf(incoming: Incoming): RequestRoom {
  incoming[ROOM] ??= new RequestRoom(incoming);
  return incoming[ROOM];
}

class RequestRoom {
  /** Of the body, in bytes. */
  readonly statedLength: number | undefined;
  readonly #incoming: Incoming;
  #request: Hold | undefined;
  #body: Hold | undefined;

  constructor(incoming: Incoming) {
    const stated = incoming.raw.headers.get("content-length");
    this.statedLength = stated === null ? undefined : Number(stated);
    this.#incoming = incoming;
  }

  /** Throws `busy` at once if there is no room, since a request that waited would take as much. */
  enter(): void {
    this.#request = takeRoom("request", REQUEST_BYTES);
  }

  /** The same, for a request whose answer is small. */
  enterBriefly(): Disposable {
    this.enter();
    return { [Symbol.dispose]: () => this.#leave() };
  }

  /** Runs `read` when there is room for the body's bytes and its text. */
  upload<T>({ bodyBytes }: Limits, read: () => Promise<T>): Promise<T> {
    const { raw } = this.#incoming;
    const bytes = this.statedLength;
    if (bytes === undefined)
      return raw.body ? this.#uploadUnstated(raw.body, bodyBytes, read) : read();
    if (bytes <= INCLUDED_BYTES || bytes > bodyBytes) return read();
    return this.#reserve(bytes).then(() => inTime(read()));
  }

  /** A body of unknown length is taken to be as large as it may be, once it is no longer small. */
  #uploadUnstated<T>(body: ReadableStream, most: number, read: () => Promise<T>): Promise<T> {
    const refused = Promise.withResolvers<never>();
    let bytes = 0;
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform: async (chunk, controller) => {
        bytes += chunk.length;
        if (bytes > SMALL / 4 && !this.#body) await this.#reserve(most).catch(refused.reject);
        if (bytes <= SMALL / 4 || this.#body) controller.enqueue(chunk);
        else controller.terminate();
      },
    });
    this.#incoming.raw = new Request(this.#incoming.raw, { body: body.pipeThrough(meter) });
    return inTime(Promise.race([refused.promise, read()]));
  }

  async #reserve(bytes: number): Promise<void> {
    this.#body = await waitForRoom("upload", 2 * bytes);
  }

  /** Resolves when there is room to parse the body. Refuses one for which there never would be. */
  parse(json: string, { parsedBytes }: Limits): Promise<void> | undefined {
    if (isLight(json) && !this.#body) return undefined;
    // A string that only might be decoded is given room, but is no reason to refuse.
    const bytes = weighDecoded(json);
    if (bytes > parsedBytes && weighJson(json) > parsedBytes) {
      const message = `The request body has so many objects and values that, parsed, it is larger than the limit of ${parsedBytes} bytes.`;
      throw new ApiError("too_large", message);
    }
    if (bytes <= INCLUDED_BYTES && !this.#body) return undefined;
    return waitForRoom("body", Math.min(bytes, parsedBytes)).then((hold) => {
      this.#body?.release();
      this.#body = hold;
    });
  }

  /** Gives the room up, and returns what to send. A large text takes room until it has been read. */
  leaveWithText(pieces: string[]): string | ReadableStream {
    this.#leave();
    if (pieces.reduce((sum, { length }) => sum + length, 0) <= SMALL) return pieces.join("");
    const hold = new Hold(
      "answer",
      pieces.reduce((sum, piece) => sum + weighText(piece), 0),
    );
    return whileRead(chunksOf(...pieces), () => hold.release());
  }

  /** The same. The work behind a stream of events goes on, so a large body's room is kept for it. */
  leaveWith(response: Response): Response {
    const isLarge = (this.#body?.bytes ?? 0) > SMALL;
    if (isLarge && response.body && response.headers.get("content-type") === "text/event-stream") {
      return new Response(
        whileRead(response.body.values(), () => this.#leave()),
        response,
      );
    }
    this.#leave();
    return response;
  }

  #leave(): void {
    this.#request?.release();
    this.#body?.release();
  }
}

async function inTime<T>(reading: Promise<T>): Promise<T> {
  try {
    return await within(UPLOAD_MS, reading);
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error;
    throw new ApiError("too_slow", `The request body did not arrive within ${UPLOAD_MS / 1000} s.`);
  }
}
