// Notes of runs whose caller left before the answer. They are kept in the owner's logs, by a digest
// of the request, so that a request which is sent again with no key can find its run.

import { UNHEARD_MS } from "../../calls/repeats.ts";
import type { Log } from "../log.ts";

const PREFIX = "unheard:";

export interface UnheardNote {
  digest: string;
  runId: string;
  isHeard: boolean;
}

export const unheardOperations = {
  findUnheard({ store }: Log, digest: string): string | undefined {
    const prefix = `${PREFIX}${digest}:`;
    const note = store.keysStartingWith(prefix).find(([, at]) => isFresh(at));
    return note?.[0].slice(prefix.length);
  },

  /** Makes the note, or with `isHeard` drops it. Old notes go either way. */
  noteUnheard({ store }: Log, note: UnheardNote): void {
    const key = `${PREFIX}${note.digest}:${note.runId}`;
    store.commit(() => {
      for (const [old, at] of store.keysStartingWith(PREFIX))
        if (!isFresh(at)) store.deleteKey(old);
      if (note.isHeard) store.deleteKey(key);
      else store.setKey(key, Date.now());
    });
  },
};

function isFresh(at: number): boolean {
  return Date.now() - at < UNHEARD_MS;
}
