import type { RunJob } from "./job.ts";

/**
 * A delta is held back until it is this share of the text so far. An answer then has some thousands
 * of events to store and keep, however long it is, and one of ordinary length loses none.
 */
const LEAST_DELTA = 1 / 2000;

/** Reasoning is stored before it is sent, so this bounds the rows that it takes. */
const REASONING_PAUSE_MS = 500;

export interface DraftWriter {
  /** The attempt has failed. The next one begins its text from the start. */
  rewind(): void;
  write(delta: string): void;
  think(delta: string): void;
  /** Makes what listeners have seen equal to `text`. */
  finish(text: string): void;
}

/**
 * Streams one assistant message across retries. Text that a retry repeats is not sent again, and
 * listeners are told to drop what they have only if the retry says something else.
 */
export function createDraftWriter(job: RunJob): DraftWriter {
  const run = job.state;
  let position = 0;
  let held = "";
  let thoughts = "";
  let thoughtAt = 0;
  let hasSentThoughts = false;

  function sendThoughts(): void {
    if (!thoughts || run.ending) return;
    job.append({ type: "reasoning", text: thoughts });
    thoughts = "";
    thoughtAt = Date.now();
    hasSentThoughts = true;
  }

  function restartWith(text: string): void {
    job.append({ type: "text.reset" });
    if (text) job.streamText(text);
  }

  function send(delta: string): void {
    const seen =
      position < run.draft.length ? run.draft.slice(position, position + delta.length) : "";
    if (!delta.startsWith(seen)) restartWith(run.draft.slice(0, position) + delta);
    else if (delta.length > seen.length) job.streamText(delta.slice(seen.length));
    position += delta.length;
  }

  return {
    rewind() {
      position = 0;
      held = thoughts = "";
      // A failed run keeps its draft as a message, and later runs would pay to read a runaway.
      const isRunaway = run.draft.length > job.runtime.limits.resultChars;
      // The next attempt reasons afresh.
      if (isRunaway || hasSentThoughts) restartWith("");
      hasSentThoughts = false;
    },
    think(delta) {
      thoughts += delta;
      thoughtAt ||= Date.now();
      if (Date.now() - thoughtAt >= REASONING_PAUSE_MS) sendThoughts();
    },
    write(delta) {
      sendThoughts();
      held += delta;
      if (held.length <= position * LEAST_DELTA || run.ending) return;
      send(held);
      held = "";
    },
    finish(text) {
      sendThoughts();
      if (!text.startsWith(run.draft)) restartWith(text);
      else if (text.length > run.draft.length) job.streamText(text.slice(run.draft.length));
    },
  };
}
