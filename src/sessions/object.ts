// The `Session` Durable Object. It only passes requests and alarms to its log.

import { DurableObject } from "cloudflare:workers";
import { ApiError } from "../api/errors.ts";
import { asker, carryOut, type Invoke, type Reply } from "../objects/rpc.ts";
import type { Env } from "../util/env.ts";
import { ticketOperations } from "./accounts/tickets.ts";
import { renewTrust } from "./accounts/trust.ts";
import { vaultOperations } from "./accounts/vault.ts";
import { childOperations } from "./children/operations.ts";
import { logErasureOperations } from "./erasure/logs.ts";
import { continueErasure, ownerErasureOperations } from "./erasure/owner.ts";
import type { Runtime } from "./jobs/shared.ts";
import { Log } from "./log.ts";
import { approverOperations } from "./operations/approvers.ts";
import { budgetOperations } from "./operations/budgets.ts";
import { callbackOperations } from "./operations/callbacks.ts";
import { callOperations } from "./operations/calls.ts";
import { cancelOperations } from "./operations/cancels.ts";
import { claimOperations, claimsFor } from "./operations/claims.ts";
import { issuerOperations } from "./operations/issuers.ts";
import { recapOperations } from "./operations/recap.ts";
import { runOperations } from "./operations/runs.ts";
import { sessionOperations } from "./operations/session.ts";
import { beginQueued } from "./operations/start.ts";
import { unheardOperations } from "./operations/unheard.ts";
import { upkeepOperations } from "./operations/upkeep.ts";
import { awaitNews, watchOperations } from "./operations/watch.ts";
import { applyRetention } from "./retention.ts";
import { fireSchedule, scheduleOperations } from "./schedules/schedules.ts";
import { ERASURE_ENTRY, QUEUE_ENTRY, RETENTION_ENTRY } from "./storage/agenda.ts";
import { toolsetOperations } from "./toolsets.ts";

const ROLLBACK_CHECK_MS = 60 * 60 * 1000;

const operations = {
  ...budgetOperations,
  ...callOperations,
  ...approverOperations,
  ...logErasureOperations,
  ...ownerErasureOperations,
  ...callbackOperations,
  ...childOperations,
  ...issuerOperations,
  ...runOperations,
  ...recapOperations,
  ...sessionOperations,
  ...scheduleOperations,
  ...claimOperations,
  ...cancelOperations,
  ...upkeepOperations,
  ...unheardOperations,
  ...vaultOperations,
  ...watchOperations,
  ...ticketOperations,
  ...toolsetOperations,
  renewTrust,
};

/** Has a log carry out one of its operations. The executor has checked the caller by then. */
export const askLog = asker<typeof operations>("SESSIONS", {
  sentOnce: ["decide", "reset", "deleteSchedule", "erase", "eraseCall"],
});

export class SessionObject extends DurableObject {
  readonly #runtime: Runtime;
  #log: Log | undefined;

  constructor(ctx: DurableObjectState, env: Env, runtime: Runtime) {
    super(ctx, env);
    this.#runtime = runtime;
  }

  #open(): Log {
    if (!this.#log) {
      this.#log = new Log(this.ctx, this.env, this.#runtime, (origin) =>
        claimsFor(this.#open(), origin),
      );
      this.ctx.waitUntil(this.#runtime.catchUp.start(this.env));
    }
    return this.#log;
  }

  invoke(...request: Parameters<Invoke>): Promise<Reply> {
    return carryOut(operations, () => this.#open(), ...request);
  }

  /** RPC cannot carry a socket. The path is the ID of the last event that its listener has. */
  override fetch(request: Request): Response {
    return awaitNews(this.#open(), this.ctx, Number(new URL(request.url).pathname.slice(1)));
  }

  /** A listener has gone. */
  override webSocketClose(socket: WebSocket): void {
    socket.close(1000);
  }

  override async alarm(): Promise<void> {
    try {
      const log = this.#open();
      await log.onAlarm((entry, slice) => {
        if (entry === RETENTION_ENTRY) return applyRetention(log);
        if (entry === ERASURE_ENTRY) return continueErasure(log);
        return entry === QUEUE_ENTRY ? beginQueued(log, slice) : fireSchedule(log, entry, slice);
      });
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "newer_format")) throw error;
      // After a rollback the work must still be there for the newer release, when it returns.
      await this.ctx.storage.setAlarm(Date.now() + ROLLBACK_CHECK_MS);
    }
  }
}
