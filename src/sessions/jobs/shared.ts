// What a log gives to each of its jobs.

import type { Caller } from "../../auth/grants.ts";
import type { RenewSignIn } from "../../auth/issuer/tickets.ts";
import type { CallRuntime } from "../../calls/invocation.ts";
import type { Claims } from "../../calls/repeats.ts";
import type { Origin, Work } from "../../calls/state.ts";
import type { CatchUp } from "../../directory/catch-up.ts";
import type { Models } from "../../models/provider.ts";
import type { History } from "../../runs/history/window.ts";
import type { Spending } from "../../runs/spending.ts";
import type { Env } from "../../util/env.ts";
import type { Agenda } from "../storage/agenda.ts";
import type { Conversation } from "../storage/conversation.ts";
import type { Journal } from "../storage/journal.ts";
import type { RunQueue } from "../storage/queue.ts";
import type { Store } from "../storage/store.ts";

/** The deployed code and settings that a log works with. */
export interface Runtime extends CallRuntime, Spending {
  models: Models;
  retentionMs?: number;
  catchUp: CatchUp;
  renewSignIn: RenewSignIn;
  /** The owner as it is now, if it may still run this agent and call these tools. */
  recheckOwner(owner: Caller, work: Work, env: Env): Promise<Caller | undefined>;
  canRecheck(owner: Caller): boolean;
  suffice(grants: Caller["grants"], work: Work): boolean;
}

/** What the jobs of one log share. */
export interface Shared {
  ctx: DurableObjectState;
  env: Env;
  runtime: Runtime;
  store: Store;
  agenda: Agenda;
  conversation: Conversation;
  queue: RunQueue;
  journal: Journal;
  history: History;
  claimsFor(origin: Origin): Claims;
  /** Hears that a job has stopped working and sending. */
  onStop(): void;
  /** Hears that a job's copy in memory is dead. */
  onLeave(job: { number: number }): void;
}
