import type { Runner } from "./runner.ts";

export interface DraftWriter {
  /** A new attempt begins its text from the start. */
  rewind(): void;
  write(delta: string): void;
  /** Makes what listeners have seen equal to `text`. */
  finish(text: string): void;
}

/**
 * Streams one assistant message across retries. Text that a retry repeats is not sent again, and
 * listeners are told to drop what they have only if the retry says something else.
 */
export function createDraftWriter(runner: Runner): DraftWriter {
  const { run } = runner.state;
  let position = 0;

  function restartWith(text: string): void {
    runner.append({ type: "text.reset" });
    if (text) runner.say(text);
  }

  return {
    rewind() {
      position = 0;
    },
    write(delta) {
      if (!delta || run.ending) return;
      const seen =
        position < run.draft.length ? run.draft.slice(position, position + delta.length) : "";
      if (!delta.startsWith(seen)) restartWith(run.draft.slice(0, position) + delta);
      else if (delta.length > seen.length) runner.say(delta.slice(seen.length));
      position += delta.length;
    },
    finish(text) {
      if (!text.startsWith(run.draft)) restartWith(text);
      else if (text.length > run.draft.length) runner.say(text.slice(run.draft.length));
    },
  };
}
