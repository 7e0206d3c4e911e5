import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { sessionLog } from "../objects/addresses.ts";
import { Agenda } from "../sessions/storage/agenda.ts";
import { Schedules } from "../sessions/storage/schedules.ts";
import { Store } from "../sessions/storage/store.ts";
import { bindingOf } from "../util/env.ts";
import { isoTime, pause } from "../util/time.ts";

/** Brings each of a session's schedules forward to now, and resolves when its alarm has seen to them. */
export async function fireSchedules(sessionId: string, { owner = "admin" } = {}): Promise<void> {
  const namespace = bindingOf<DurableObjectNamespace>(env, "SESSIONS") as DurableObjectNamespace;
  const inLog = <T>(work: (schedules: Schedules, store: Store, agenda: Agenda) => T): Promise<T> =>
    runInDurableObject(namespace.getByName(sessionLog(owner, sessionId)), (_, { storage }) => {
      const store = new Store(storage);
      const agenda = new Agenda(store, storage);
      return work(new Schedules(store, agenda), store, agenda);
    });

  // A firing's run is named by its time, so two must not share one.
  await pause(2);
  const now = Date.now();
  const entries = await inLog((schedules, store) => {
    const all = schedules.entries();
    for (const entry of all) {
      store.commit(() =>
        schedules.update(entry, { ...schedules.read(entry), nextAt: isoTime(now) }),
      );
    }
    return all;
  });
  if (entries.length === 0)
    throw new Error(`The session "${sessionId}" of ${owner} has no schedule.`);
  while (
    await inLog((_, __, agenda) => entries.some((entry) => agenda.entry(entry)?.due === now))
  ) {
    await pause(5);
  }
}
