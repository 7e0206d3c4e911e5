// The log's side of watching a session: a stream for as long as there is work, and between two
// streams a socket, which closes when there is news. The object can hibernate with such sockets.

import { Buffer } from "node:buffer";
import { ApiError } from "../../api/errors.ts";
import { fingerprintOfKey } from "../../auth/keys.ts";
import { whileRead } from "../../room/streams.ts";
import { deltasAt } from "../../runs/deltas.ts";
import { CHUNK_CHARS, frameOf } from "../../runs/feed.ts";
import type { Sight } from "../../runs/shown.ts";
import { laterEvents, openingEvents } from "../jobs/publish.ts";
import { stateOf } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { LEAST_ID } from "../storage/journal.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { demandSession, readSession } from "./session.ts";

/** How many of its latest runs, and of its direct calls, a session's journal begins with. */
const EARLIER_JOBS = 50;

export interface WatchRequest {
  /** The ID of the last event that the listener has; 0 if it has none, or `now` if it wants none. */
  after: number | "now";
  sight: Sight;
  /** The listener's key as its Worker knows it. A Worker keeps its variables across a deploy. */
  key?: { id: string; fingerprint: string };
}

export const watchOperations = {
  /** The session's events as SSE, until none is left and no job is at work. */
  sessionEvents(log: Log, request: WatchRequest): ReadableStream<Uint8Array> {
    const { key, after } = request;
    // It would otherwise be taken for one from a session that has been deleted.
    if (after !== "now" && after > 0 && after < LEAST_ID) {
      const message =
        "Last-Event-ID must be the ID of a session's event. A run's are numbered apart.";
      throw new ApiError("invalid_request", message);
    }
    if (key && key.fingerprint !== fingerprintOfKey(key.id, log.env)) {
      throw new ApiError("unauthorized", "The key has changed.");
    }
    demandSession(log);
    log.storePutOff();
    if (!log.journal.isKept) log.journal.open(() => addEarlierJobs(log));
    return whileRead(chunksOf(log, request), () => {});
  },
};

/** Answers a listener that has every event up to `after`: with a socket, or 204 if there is news. */
export function awaitNews({ journal }: Log, ctx: DurableObjectState, after: number): Response {
  if (!journal.knows(after) || journal.lastId > after) return new Response(null, { status: 204 });
  const { 0: webSocket, 1: own } = new WebSocketPair();
  ctx.acceptWebSocket(own);
  return new Response(null, { status: 101, webSocket });
}

async function* chunksOf(
  log: Log,
  { after: asked, sight }: WatchRequest,
): AsyncGenerator<Uint8Array> {
  const { journal } = log;
  let after = asked === "now" ? journal.lastId : asked || journal.conversationId;
  if (!journal.knows(after)) {
    yield Buffer.from(frameOf(journal.firstId, { type: "session_deleted" }, sight));
    return;
  }
  // A listener that has no ID is given one at once, so that it can resume.
  if (after !== asked) {
    yield Buffer.from(frameOf(after, { type: "session", session: readSession(log) }, sight));
  }
  using _reader = journal.countReader();
  while (journal.knows(after)) {
    let text = "";
    for (const [id, event] of journal.after(after)) {
      text += frameOf(id, event, sight);
      after = id;
      if (text.length >= CHUNK_CHARS) break;
    }
    if (text) yield Buffer.from(text);
    else if (log.isWorking) await Promise.race([journal.changed(), log.nextStop()]);
    else return;
  }
}

/** One job after another, since nothing says how their events were interleaved. */
function addEarlierJobs(log: Log): void {
  const { store, journal, conversation } = log;
  const latest = (range: number, first: number): number[] => {
    const last = store.lastJob(range) ?? range;
    return Array.from(
      { length: EARLIER_JOBS },
      (_, index) => last - EARLIER_JOBS + 1 + index,
    ).filter((number) => number >= first);
  };
  const calls = latest(JOB_RANGES.calls, JOB_RANGES.calls + 1);
  for (const number of [...calls, ...latest(JOB_RANGES.runs, conversation.first())]) {
    const events = log.eventsOf(number);
    if (!events) continue;
    const [first, ...rest] = events;
    const state = stateOf([first]);
    for (const event of openingEvents(state)) journal.add(event);
    for (const [index, stored] of rest.entries()) {
      for (const event of laterEvents(state, stored)) journal.add(event);
      for (const delta of deltasAt(rest, index) ?? [])
        journal.addText(state.origin.runId as string, delta);
    }
  }
}
