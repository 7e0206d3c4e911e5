import type { SessionEvent } from "../api/types.ts";
import { ToolpostError } from "./error.ts";
import { readEvents } from "./events.ts";
import { type Abortable, type ApiRequest, backoff, sleep, type Transport } from "./transport.ts";

export interface WatchOptions extends Abortable {
  /** The `id` of the last event that was handled, or `now` to skip all that has happened so far. */
  after?: number | "now";
  /** Told of each connection that is made, and of each attempt that fails. */
  onConnection?(isConnected: boolean): void;
}

export type SessionUpdate = SessionEvent & { id: number };

/**
 * Follows the events at `request` across lost connections and outages. If what they tell of can be
 * deleted, they end with the event `last`, also when that happened during an outage.
 */
export async function* watch<Event extends { type: string }>(
  transport: Transport,
  request: ApiRequest,
  { after, onConnection }: WatchOptions,
  last?: Event,
): AsyncGenerator<Event & { id: number }, void> {
  const { signal } = request;
  let lastId = after === "now" ? undefined : after;
  let hasConnected = false;
  for (let fruitless = 0; ; await sleep(backoff(fruitless++), signal)) {
    const query = { ...request.query, from: after === "now" ? after : undefined };
    const headers = { "last-event-id": lastId?.toString() };
    let stream: ReadableStream;
    try {
      stream = await transport.stream({ ...request, query, headers });
    } catch (error) {
      if (!(error instanceof ToolpostError)) throw error;
      const { code, status = 500 } = error;
      if (code === "not_found" && lastId && last) {
        yield { ...last, id: lastId + 1 };
        return;
      }
      onConnection?.(false);
      if (hasConnected && (status >= 500 || status === 429)) continue;
      throw error;
    }
    hasConnected = true;
    onConnection?.(true);
    for await (const next of readEvents<Event>(stream, signal)) {
      if (next === "closed") break;
      [lastId, fruitless] = [next.id, 0];
      yield { ...next.event, id: next.id };
      if (next.event.type === last?.type) return;
    }
  }
}
