// An answer is JSON or a stream of events, as the client's `Accept` and the call's progress decide.

import type { Notification } from "@modelcontextprotocol/server";
import type { Progress } from "../../api/types.ts";
import { pause } from "../../util/time.ts";
import { eventStream, JsonText, type Outgoing } from "../responses.ts";

const STREAM_AFTER_MS = 2000;

/** More steps than a call takes if it waits for nothing. */
const INSTANT_STEPS = 100;

export function takesStreams(accept: string | null): boolean {
  return /text\/event-stream/i.test(accept ?? "");
}

export function takesOnlyStreams(accept: string | null): boolean {
  return /^text\/event-stream[^,]*$/i.test(accept ?? "");
}

/** Answers with JSON, unless `work` sends a notification first. `work` gives the answer's JSON. */
export function respondAfter(
  work: (notify: (notification: Notification) => void) => Promise<string>,
): Promise<Outgoing> {
  const { promise, resolve, reject } = Promise.withResolvers<Outgoing>();
  let writer: WritableStreamDefaultWriter<string> | undefined;

  function send(message: string): void {
    if (!writer) {
      const { readable, writable } = new TextEncoderStream();
      writer = writable.getWriter();
      resolve(eventStream(readable));
    }
    writer.write(eventOf(message)).catch(ignoreHangUp);
  }

  work((notification) => send(JSON.stringify({ jsonrpc: "2.0", ...notification }))).then(
    (answer) => {
      if (!writer) return resolve(new JsonText(answer));
      send(answer);
      writer.close().catch(ignoreHangUp);
    },
    reject,
  );
  return promise;
}

/**
 * An answer that is not ready soon becomes a stream. Its keep-alives hold the connection open, and
 * are how the Worker notices a client that has given up.
 */
export async function streamIfSlow(answer: Promise<Outgoing>): Promise<Outgoing> {
  // A timer would add a tenth to the cost of such a call.
  let ready: Outgoing | undefined;
  answer.then(
    (outgoing) => {
      ready = outgoing;
    },
    () => {},
  );
  for (let step = 0; step < INSTANT_STEPS && !ready; step++) await undefined;
  if (ready) return ready;

  const { promise, resolve, reject } = Promise.withResolvers<Outgoing>();
  const timer = setTimeout(() => {
    const { readable, writable } = new TransformStream<Uint8Array>();
    resolve(eventStream(readable));
    writeWhenReady(answer, writable).catch(ignoreHangUp);
  }, STREAM_AFTER_MS);
  answer.then(resolve, reject).finally(() => clearTimeout(timer));
  return promise;
}

async function writeWhenReady(answer: Promise<Outgoing>, stream: WritableStream): Promise<void> {
  // A closed connection shows only at the second write to it. The headers were the first.
  await pause(50);
  await new Blob([": working\n\n"]).stream().pipeTo(stream, { preventClose: true });
  await answer.then(eventsOf).then(
    (events) => events.pipeTo(stream),
    (error: unknown) => stream.abort(error),
  );
}

/** A successful JSON answer as a stream of one event. */
export async function asStream(answer: Outgoing): Promise<Outgoing> {
  return answer.status === 200 && isJson(answer) ? eventStream(await eventsOf(answer)) : answer;
}

function isJson(answer: Outgoing): boolean {
  return (
    answer instanceof JsonText || Boolean(answer.headers.get("content-type")?.includes("json"))
  );
}

async function eventsOf(answer: Outgoing): Promise<ReadableStream<Uint8Array>> {
  if (answer instanceof Response && !isJson(answer)) return answer.body ?? new Blob().stream();
  return new Blob([
    eventOf(answer instanceof JsonText ? answer.text : await answer.text()),
  ]).stream();
}

/** A caller that has left does not stop a change. */
export function ignoreHangUp(): void {}

function eventOf(message: string): string {
  return `event: message\ndata: ${message}\n\n`;
}

/** Turns a tool's progress into notifications, if the client asked for them with a token. */
export function progressTo(
  notify: (notification: Notification) => void,
  progressToken: unknown,
): ((update: Progress) => void) | undefined {
  if (progressToken === undefined) return undefined;
  let reached = Number.NEGATIVE_INFINITY;
  return ({ progress, total, message }) => {
    // Progress must rise, even when a retry starts over.
    if (!(progress > reached)) return;
    reached = progress;
    notify({
      method: "notifications/progress",
      params: { progressToken, progress, total, message },
    });
  };
}
