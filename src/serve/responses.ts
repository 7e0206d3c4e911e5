// The forms that an answer takes on its way out.

import type { Context } from "hono";
import type { View } from "../executor/access.ts";
import { sha256 } from "../util/hash.ts";

/** JSON that is not yet a `Response`. Adding a header to one costs more than making it with it. */
export class JsonText {
  readonly pieces: string[];
  readonly status: number;

  constructor(text: string | string[], status = 200) {
    this.pieces = typeof text === "string" ? [text] : text;
    this.status = status;
  }

  get text(): string {
    return this.pieces.join("");
  }
}

export type Outgoing = Response | JsonText;

export function json(value: unknown, status?: number): JsonText {
  return new JsonText(JSON.stringify(value), status);
}

/** Proxies cut a quiet connection, and workerd notices a closed one only by writing to it. */
const KEEP_ALIVE_MS = 5000;

/** Sends SSE as it comes, and the text of `keepAlive` while none does. */
export function eventStream(
  events: ReadableStream<Uint8Array>,
  keepAlive = ": keep-alive\n\n",
): Response {
  return new Response(keptAlive(events, keepAlive), {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "content-encoding": "identity",
    },
  });
}

function keptAlive(events: ReadableStream<Uint8Array>, text: string): ReadableStream<Uint8Array> {
  const reader = events.getReader();
  let timer: ReturnType<typeof setInterval> | undefined;
  // A stream from an object can be cut anywhere, and a keep-alive inside an event would spoil it.
  let lastTwo = "\n\n";
  return new ReadableStream({
    async pull(controller) {
      if (lastTwo === "\n\n") {
        timer = setInterval(
          () => controller.enqueue(new TextEncoder().encode(text)),
          KEEP_ALIVE_MS,
        );
      }
      const { done, value } = await reader.read().finally(() => clearInterval(timer));
      if (done) return controller.close();
      lastTwo = (lastTwo + String.fromCharCode(...value.subarray(-2))).slice(-2);
      controller.enqueue(value);
    },
    cancel(reason) {
      clearInterval(timer);
      return reader.cancel(reason);
    },
  });
}

/** An answer that is encoded once and served many times. */
export function cacheable(text: string, type = "application/json"): (c: Context) => Response {
  const body = new TextEncoder().encode(text);
  const etag = `"${sha256(text).slice(0, 32)}"`;
  const headers = {
    etag,
    "cache-control": "private, no-cache",
    vary: "Authorization",
    "content-type": type,
  };
  return (c) =>
    c.req.header("if-none-match")?.includes(etag)
      ? new Response(null, { status: 304, headers })
      : new Response(body, { headers });
}

/** Remembers what `build` makes of each view of the catalog, for as long as that view is kept. */
export function perView<T>(build: (view: View) => T): (view: View) => T {
  const built = new WeakMap<View, T>();
  return (view) => built.getOrInsertComputed(view, build);
}
