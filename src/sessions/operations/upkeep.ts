// What the sweep after a deploy asks of a log. See `directory/sweep.ts`.

import { askLogs } from "../../directory/sweep.ts";
import { callerLogs } from "../../objects/addresses.ts";
import type { Log } from "../log.ts";

export const upkeepOperations = {
  revisit: (log: Log): Promise<void> => log.revisit(),

  /** Asked of an owner's first log, which remembers that all of them know of this `retention`. */
  async revisitOwner({ store, env, runtime }: Log, owner: string): Promise<void> {
    const { retentionMs } = runtime;
    if (!retentionMs || store.getKey("retention") === retentionMs) return;
    await Promise.all(callerLogs(owner).map((log) => askLogs(env, log, "revisit", undefined)));
    store.commit(() => store.setKey("retention", retentionMs));
  },
};
