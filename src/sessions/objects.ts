// The Durable Object classes. They only wire storage and alarms to code that lives elsewhere.

import { DurableObject } from "cloudflare:workers";
import { ApiError } from "../api/errors.ts";
import type { Env } from "../util/env.ts";
import { onAlarm } from "./alarm.ts";
import { callOperations } from "./call-operations.ts";
import { directoryOperations, openDirectory } from "./directory.ts";
import { type Log, openLog } from "./log.ts";
import { adoptIntoRetention } from "./retention.ts";
import { answer, type Invoke, type Reply } from "./rpc.ts";
import { runOperations } from "./run-operations.ts";
import type { Runtime } from "./runtime.ts";
import { sessionOperations } from "./session-operations.ts";

const ROLLBACK_CHECK_MS = 60 * 60 * 1000;

export const logOperations = { ...callOperations, ...runOperations, ...sessionOperations };

export class SessionObject extends DurableObject {
  readonly #runtime: Runtime;
  #log: Log | undefined;

  constructor(ctx: DurableObjectState, env: Env, runtime: Runtime) {
    super(ctx, env);
    this.#runtime = runtime;
  }

  #open(): Log {
    if (!this.#log) {
      this.#log = openLog(this.ctx, this.env, this.#runtime);
      adoptIntoRetention(this.#log);
    }
    return this.#log;
  }

  invoke(...request: Parameters<Invoke>): Promise<Reply> {
    return answer(logOperations, () => this.#open(), ...request);
  }

  override async alarm(): Promise<void> {
    try {
      await onAlarm(this.#open());
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "newer_format")) throw error;
      // After a rollback the work must still be there for the newer release, when it returns.
      await this.ctx.storage.setAlarm(Date.now() + ROLLBACK_CHECK_MS);
    }
  }
}

export class DirectoryObject extends DurableObject {
  #sql: SqlStorage | undefined;

  invoke(...request: Parameters<Invoke>): Promise<Reply> {
    const open = (): SqlStorage => {
      this.#sql ??= openDirectory(this.ctx.storage);
      return this.#sql;
    };
    return answer(directoryOperations, open, ...request);
  }
}

export type ObjectClass = new (ctx: DurableObjectState, env: Env) => DurableObject;

/**
 * The classes to export from the Worker's entry, and bind as `SESSIONS` and `DIRECTORY`.
 *
 * @example export const { Session, Directory } = durableObjects(executor)
 */
export function durableObjects(runtime: Runtime): { Session: ObjectClass; Directory: ObjectClass } {
  class Session extends SessionObject {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, runtime);
    }
  }
  return { Session, Directory: DirectoryObject };
}
