import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { API, repeat, send } from "../harness/http.ts";
import { type Case, compare } from "../harness/measure.ts";
import { cheaper, dearer, printTable, RATIO_HEAD } from "../harness/report.ts";
import type { Workerd } from "../harness/workerd.ts";
import { installPeers } from "./peers.ts";
import { serveRunner } from "./runs.ts";
import { ANSWER, startModel, TOOLPOST } from "./workloads.ts";

const QUESTION = "Which inserts are in stock?";
const RUNS = 20;

/** The deltas of the stream's events of this type must make the answer. */
export async function checkStreamed(url: string, body: object, type: string): Promise<void> {
  const { text } = await send(url, body);
  const events = Array.from(text.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(`${json}`));
  equal(events.map((event) => (event.type === type ? event.delta : "")).join(""), ANSWER);
}

/** Each run is in a new session. */
function streams(server: Workerd, path: string, body: () => object, type: string): Case {
  const one = (): Promise<void> => checkStreamed(`${server.url}${API}/${path}`, body(), type);
  return { server, count: RUNS, load: () => repeat(RUNS, 1, one) };
}

export async function chat(): Promise<void> {
  await installPeers();
  const model = await startModel();
  const ours = await serveRunner(TOOLPOST, model.url);
  const theirs = await serveRunner("bench/peers/stream-text.ts", model.url, { objects: {} });
  const page = (): object => ({
    id: randomUUID(),
    messages: [{ id: "m", role: "user", parts: [{ type: "text", text: QUESTION }] }],
  });
  const run = (): object => ({ agent: "clerk", input: QUESTION, mode: "stream" });
  const { streamed, useChat, streamText } = await compare(
    {
      streamed: streams(ours, "runs", run, "text"),
      useChat: streams(ours, "chat/ui/clerk", page, "text-delta"),
      streamText: streams(theirs, "chat", page, "text-delta"),
    },
    { warmUps: 3, rounds: 11 },
  );
  await Promise.all([ours.stop(), theirs.stop()]);
  model.close();

  printTable(
    "CPU ms for a streamed run, at 50 tools",
    ["Toolpost's events", "Toolpost to `useChat`", "the AI SDK's `streamText`"],
    [[streamed / 1000, useChat / 1000, streamText / 1000]],
  );
  printTable("`useChat`, as ratios", RATIO_HEAD, [
    dearer("against a streamed run", useChat / streamed),
    cheaper("against `streamText`", streamText / useChat),
  ]);
}
