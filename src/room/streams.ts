// Streams that keep room for as long as someone is reading them.

import { Buffer } from "node:buffer";

/** Whoever takes nothing for this long is cut off, so that it cannot keep the room from others. */
export const STALL_MS = 30_000;

const CHUNK_BYTES = 128 * 1024;

type Chunks = Iterator<Uint8Array> | AsyncIterator<Uint8Array>;

/** A stream of `chunks`. `onEnd` hears that it was read to its end, failed, or was given up. */
export function whileRead(chunks: Chunks, onEnd: () => void): ReadableStream<Uint8Array> {
  let timer: ReturnType<typeof setTimeout>;

  function end(): void {
    clearTimeout(timer);
    onEnd();
    // Not awaited, since an iterator first finishes the read that it is at.
    Promise.resolve(chunks.return?.()).catch(() => {});
  }

  function expectRead(controller: ReadableStreamDefaultController): void {
    timer = setTimeout(() => {
      controller.error(new Error("The reader stalled."));
      end();
    }, STALL_MS);
  }

  async function pull(controller: ReadableStreamDefaultController): Promise<void> {
    clearTimeout(timer);
    try {
      const { done, value } = await chunks.next();
      if (done) {
        end();
        return controller.close();
      }
      controller.enqueue(value);
      expectRead(controller);
    } catch (error) {
      end();
      throw error;
    }
  }

  return new ReadableStream({ start: expectRead, pull, cancel: end }, { highWaterMark: 0 });
}

/** The text is encoded at once, so that the heap is rid of it. */
export function chunksOf(...pieces: string[]): Chunks {
  return pieces
    .map((piece) => Buffer.from(piece))
    .values()
    .flatMap(slicesOf);
}

function* slicesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    yield bytes.subarray(start, start + CHUNK_BYTES);
  }
}
