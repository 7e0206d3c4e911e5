// The Durable Objects of a test run. They work with whichever definitions were deployed last.

import { reset, runInDurableObject } from "cloudflare:test";
import { env as bindings } from "cloudflare:workers";
import { DirectoryObject } from "../directory/object.ts";
import type { Runtime } from "../sessions/jobs/shared.ts";
import { SessionObject } from "../sessions/object.ts";
import { bindingOf, type Env } from "../util/env.ts";

let deployed: { runtime: Runtime; env: Env } | undefined;

export function deployToObjects(runtime: Runtime, env: Env): void {
  deployed = { runtime, env };
}

/** Stands in for each commit of each session. It decides whether and when `commit` is called. */
export type Interceptor = <T>(commit: () => T, ctx: DurableObjectState) => T;

let interceptor: Interceptor | undefined;

export function interceptCommits(next: Interceptor | undefined): void {
  interceptor = next;
}

/** The IDs of the objects that have run since storage was emptied, by binding. */
const used = { SESSIONS: new Set<string>(), DIRECTORY: new Set<string>() };

/** `reset` passes over objects that are not running, such as crashed ones, so those are woken first. */
export async function emptyStorage(): Promise<void> {
  await Promise.allSettled(usedObjects().map((stub) => runInDurableObject(stub, () => {})));
  for (const ids of Object.values(used)) ids.clear();
  await reset();
}

/** Each row and value of every object and of `OAUTH_KV`, as JSON. */
export async function rawStorage(): Promise<string[]> {
  const dumps = usedObjects().map((stub) =>
    runInDurableObject(stub, (_, { storage: { sql, kv } }) => {
      const tables = sql.exec(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
      );
      const rows = tables
        .toArray()
        .flatMap(({ name }) => [...sql.exec(`SELECT * FROM ${name}`).raw()]);
      return [...rows, ...kv.list()].map((row) => JSON.stringify(row));
    }),
  );
  const oauth = bindingOf<KVNamespace>(bindings, "OAUTH_KV");
  const { keys = [] } = (await oauth?.list()) ?? {};
  const grants = keys.map(async (key) => JSON.stringify([key, await oauth?.get(key.name)]));
  return (await Promise.all([...dumps, ...grants])).flat();
}

function usedObjects(): DurableObjectStub[] {
  return Object.entries(used).flatMap(([name, ids]) => {
    const namespace = bindingOf<DurableObjectNamespace>(bindings, name) as DurableObjectNamespace;
    return Array.from(ids, (id) => namespace.get(namespace.idFromString(id)));
  });
}

export class Session extends SessionObject {
  constructor(ctx: DurableObjectState, _env: Env) {
    if (!deployed) throw new Error("Call testWorker() before a session is used.");
    super(ctx, deployed.env, deployed.runtime);
    used.SESSIONS.add(ctx.id.toString());
    const transact = ctx.storage.transactionSync.bind(ctx.storage);
    ctx.storage.transactionSync = (work) =>
      interceptor ? interceptor(() => transact(work), ctx) : transact(work);
  }
}

export class Directory extends DirectoryObject {
  constructor(ctx: DurableObjectState, _env: Env) {
    if (!deployed) throw new Error("Call testWorker() before the directory is used.");
    super(ctx, deployed.env, deployed.runtime);
    used.DIRECTORY.add(ctx.id.toString());
  }
}
