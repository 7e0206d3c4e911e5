// The Durable Objects of a test run. They work with whichever definitions were deployed last.

import type { Runtime } from "../sessions/jobs/job.ts";
import { SessionObject } from "../sessions/object.ts";
import type { Env } from "../util/env.ts";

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

export class Session extends SessionObject {
  constructor(ctx: DurableObjectState, _env: Env) {
    if (!deployed) throw new Error("Call testWorker() before a session is used.");
    super(ctx, deployed.env, deployed.runtime);
    const transact = ctx.storage.transactionSync.bind(ctx.storage);
    ctx.storage.transactionSync = (work) =>
      interceptor ? interceptor(() => transact(work), ctx) : transact(work);
  }
}

export { DirectoryObject as Directory } from "../directory/object.ts";
