// The Durable Objects of a test run. They work with whichever definitions were deployed last.
import type { Env } from "../env.ts";
import { SessionObject } from "../sessions/objects.ts";
import type { Runtime } from "../sessions/runtime.ts";

let deployed: { runtime: Runtime; env: Env } | undefined;

export function deployToObjects(runtime: Runtime, env: Env): void {
  deployed = { runtime, env };
}

export class Session extends SessionObject {
  constructor(ctx: DurableObjectState, _env: Env) {
    if (!deployed) throw new Error("Call testWorker() before a session is used.");
    super(ctx, deployed.env, deployed.runtime);
  }
}

export { DirectoryObject as Directory } from "../sessions/objects.ts";
