// An answer is JSON or a stream of events, as the client's `Accept` and the call's progress decide.

import type { Notification } from "@modelcontextprotocol/server";
import type { Progress } from "../../api/types.ts";
import { eventStream, JsonText, type Outgoing } from "../responses.ts";

export function takesStreams(headers: Headers): boolean {
  return /text\/event-stream/i.test(headers.get("accept") ?? "");
}

export function takesOnlyStreams(headers: Headers): boolean {
  return /^text\/event-stream[^,]*$/i.test(headers.get("accept") ?? "");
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

/** A successful JSON answer as a stream of one event. */
export async function asStream(answer: Outgoing): Promise<Outgoing> {
  const isText = !(answer instanceof Response);
  const isJson = isText || answer.headers.get("content-type")?.includes("json");
  if (answer.status !== 200 || !isJson) return answer;
  return eventStream(new Blob([eventOf(isText ? answer.text : await answer.text())]).stream());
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
