// The forms that an answer takes on its way out.

import type { Context } from "hono";
import type { View } from "../executor/access.ts";
import { sha256 } from "../util/hash.ts";

/** JSON that is not yet a `Response`. Adding a header to one costs more than making it with it. */
export class JsonText {
  readonly text: string;
  readonly status: number;

  constructor(text: string, status = 200) {
    this.text = text;
    this.status = status;
  }
}

export type Outgoing = Response | JsonText;

export function json(value: unknown, status?: number): JsonText {
  return new JsonText(JSON.stringify(value), status);
}

export function eventStream(stream: ReadableStream): Response {
  return new Response(stream, {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "content-encoding": "identity",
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
