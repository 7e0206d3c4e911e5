// One answer to the page: a run is followed, and its message is written until it ends or waits.

import { aliasOf } from "../../api/names.ts";
import type { Run } from "../../api/types.ts";
import { waitsForOwner } from "../../api/waiting.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Executor } from "../../executor/executor.ts";
import { whileRead } from "../../room/streams.ts";
import { publicError } from "../../telemetry/log.ts";
import { batchesOf, type Place } from "../follow.ts";
import { eventStream } from "../responses.ts";
import type { Chunk, MessageWriter } from "./writer.ts";

export interface Following {
  writer: MessageWriter;
  place: Place;
  /** Its events, if starting it has opened them. */
  opened?: ReadableStream<Uint8Array>;
  /** The message that is answered, if events of another answer may come before it. */
  awaited?: string;
}

export async function* chunksOf(
  executor: Executor,
  scope: Scope,
  following: Following,
): AsyncGenerator<Chunk[]> {
  const { writer, place, opened } = following;
  let { awaited } = following;
  if (!opened) yield writer.take();
  for await (const batch of batchesOf(executor.runs, scope, place, opened)) {
    for (const event of batch) {
      if (awaited !== undefined) {
        const id =
          event.type === "input" ? event.messageId : event.type === "run" && event.run.runId;
        if (id === awaited) awaited = undefined;
      } else if (event.type === "input") {
        writer.finish();
        return yield writer.take();
      } else {
        writer.write(event);
      }
    }
    // The last batch goes out with the end of the message.
    if (!place.resting || !hasEnded(place.resting)) yield writer.take();
  }
  await showWaitsOfAgents(executor, scope, writer);
  writer.finish(place.resting);
  yield writer.take();
}

export function hasEnded({ status }: Run): boolean {
  return status !== "running" && status !== "waiting";
}

/** What the agents under a message need from the user joins that message. */
export async function showWaitsOfAgents(
  { calls }: Executor,
  scope: Scope,
  writer: MessageWriter,
): Promise<void> {
  const lists = Array.from(writer.delegated, async (callId) =>
    calls.waitingUnder(scope, await calls.read(scope, callId)),
  );
  for (const call of (await Promise.all(lists)).flat().filter(waitsForOwner)) {
    writer.addCall({ callId: call.callId, name: aliasOf(call.tool), input: call.input });
    writer.write({ type: "call", call });
  }
}

export function chunkResponse(
  batches: AsyncIterable<Chunk[]> | Chunk[][],
  { env, trace }: Scope,
): Response {
  const encoder = new TextEncoder();
  const encode = (chunks: Chunk[], end = ""): Uint8Array =>
    encoder.encode(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("") + end);
  const DONE = "data: [DONE]\n\n";

  async function* bytes(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunks of batches) {
        const isLast = chunks.some(({ type }) => type === "finish");
        if (chunks.length > 0) yield encode(chunks, isLast ? DONE : "");
      }
    } catch (error) {
      const { message } = publicError(error, env, { traceId: trace.traceId });
      yield encode([{ type: "error", errorText: message }], DONE);
    }
  }
  const response = eventStream(whileRead(bytes(), () => {}));
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}
