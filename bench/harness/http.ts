// Loopback HTTP. `fetch` would cost the load generator more than the servers that it measures.
import { once } from "node:events";
import { Agent, createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { CallDetail, Page } from "../../src/api/types.ts";
import { ADMIN_KEY } from "./workerd.ts";

export const API = "/agents/api/v1";

/** workerd closes a connection after five idle seconds, so this side lets go of it sooner. */
const agent = new Agent({ keepAlive: true, timeout: 3000 });

export interface Sent {
  method?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface Answer {
  status: number;
  text: string;
}

/** A request as the admin: a POST if it has a body. */
export function send(
  url: string,
  body?: unknown,
  { method, headers, signal }: Sent = {},
): Promise<Answer> {
  const options = {
    agent,
    signal,
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: {
      authorization: `Bearer ${ADMIN_KEY}`,
      "content-type": "application/json",
      ...headers,
    },
  };
  return new Promise((resolve, reject) => {
    request(url, options, (response) => {
      textOf(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), reject);
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

/** The JSON of an answer that has one of the 2xx statuses. Any other throws. */
export async function ask<Body>(url: string, body?: unknown, sent?: Sent): Promise<Body> {
  const { status, text } = await send(url, body, sent);
  if (status >= 300) throw new Error(`${url} answered ${status}: ${text.slice(0, 500)}`);
  return JSON.parse(text.startsWith("{") || text.startsWith("[") ? text : lastData(text));
}

/** The data of a stream's last event. */
export function lastData(stream: string): string {
  return stream.slice(stream.lastIndexOf("data:") + "data:".length);
}

/** Every item of a paged list. `url` has a query. */
export async function readList<Item>(url: string, name: string, sent?: Sent): Promise<Item[]> {
  const items: Item[] = [];
  for (let query = ""; ; ) {
    const page = await ask<Page<string, Item>>(`${url}${query}`, undefined, sent);
    items.push(...(page[name] as Item[]));
    if (!page.nextCursor) return items;
    query = `&cursor=${encodeURIComponent(page.nextCursor)}`;
  }
}

export function readInbox(origin: string, sent?: Sent): Promise<CallDetail[]> {
  return readList(`${origin}${API}/calls?limit=500`, "calls", sent);
}

/** Does `work` for each index below `count`, `width` at a time. */
export async function repeat(
  count: number,
  width: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

export interface Listener {
  url: string;
  close(): void;
}

export type Handler = (request: IncomingMessage, body: string, response: ServerResponse) => unknown;

/** A stand-in server. What `handle` throws is answered as a 400. */
export async function listen(handle: Handler): Promise<Listener> {
  const server = createServer({ keepAliveTimeout: 0 }, async (incoming, response) => {
    try {
      await handle(incoming, await textOf(incoming), response);
    } catch (error) {
      if (!response.headersSent) response.statusCode = 400;
      response.end(JSON.stringify({ error: { message: String(error) } }));
    }
  });
  await once(server.listen(0, "127.0.0.1", 4096), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

function textOf(message: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    message.setEncoding("utf8").on("data", (piece) => {
      text += piece;
    });
    message.on("end", () => resolve(text)).on("error", reject);
  });
}
