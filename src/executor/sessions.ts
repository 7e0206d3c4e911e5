import { checkId } from "../api/names.ts";
import type { PageRequest } from "../api/paging.ts";
import type { Page, Session } from "../api/types.ts";
import { reachOf } from "../auth/tenants.ts";
import type { CallRuntime } from "../calls/invocation.ts";
import type { Scope } from "../catalog/context.ts";
import { listSessions } from "../directory/lists.ts";
import type { SessionFilter } from "../directory/sessions.ts";
import { noSuchSession, sessionLog } from "../objects/addresses.ts";
import { askLog } from "../sessions/object.ts";
import { demand, ownerToList, reachesOwner, sessionOwner, sightOf } from "./access.ts";
import { renewTrust } from "./callers/trust.ts";
import { type Watch, watchSession } from "./watch.ts";

export interface SessionAddress {
  sessionId: string;
  /** By default, the caller. */
  owner?: string;
}

/** The name of a session's log. Rejects unless the caller may use that session so. */
export async function logOfSession(
  scope: Scope,
  { owner: asked, sessionId }: SessionAddress,
  use: "read" | "change",
): Promise<string> {
  const owner = sessionOwner(scope.caller, asked, use);
  const log = sessionLog(owner, checkId("The session ID", sessionId));
  if (owner === scope.caller.id) await renewTrust(scope, log);
  if (await reachesSession(scope, owner, log)) return log;
  throw noSuchSession();
}

/** The log of one of the caller's own sessions. */
export function ownSessionLog({ caller }: Scope, sessionId: string): string {
  return sessionLog(caller.id, checkId("The session ID", sessionId));
}

async function reachesSession(scope: Scope, owner: string, log: string): Promise<boolean> {
  return (
    reachesOwner(scope, owner) ??
    (await askLog(scope.env, log, "tenantOfSession", undefined)).tenant === scope.caller.tenant
  );
}

export class Sessions {
  readonly #runtime: CallRuntime;

  constructor(runtime: CallRuntime) {
    this.#runtime = runtime;
  }

  /** Most recently used first. */
  list(
    scope: Scope,
    { tenant, ...filter }: SessionFilter & { tenant?: string },
    page: PageRequest,
  ): Promise<Page<"sessions", Session>> {
    const owner = ownerToList(scope.caller, filter.owner);
    return listSessions(scope.env, { ...filter, owner, reach: reachOf(scope, tenant) }, page);
  }

  read(scope: Scope, session: SessionAddress): Promise<Session> {
    return askLog(scope.env, logOfSession(scope, session, "read"), "readSession", undefined);
  }

  /** A page of its transcript, of its runs or of its direct calls. */
  page<List extends "messages" | "runs" | "calls">(
    scope: Scope,
    session: SessionAddress,
    list: List,
    page: PageRequest & { hidden?: boolean },
  ): ReturnType<typeof askLog<List>> {
    if (page.hidden) demand(scope.caller, "audit");
    return askLog(scope.env, logOfSession(scope, session, "read"), list, page);
  }

  /** Its events as SSE, until it is deleted or the caller's key is withdrawn. */
  async watch(
    scope: Scope,
    session: SessionAddress,
    watch: Watch,
  ): Promise<ReadableStream<Uint8Array>> {
    const log = await logOfSession(scope, session, "read");
    return watchSession(scope, log, sightOf(scope.caller, this.#runtime), watch);
  }

  reset(scope: Scope, session: SessionAddress): Promise<Session> {
    return askLog(scope.env, logOfSession(scope, session, "change"), "reset", scope.caller.id);
  }

  erase(scope: Scope, session: SessionAddress): Promise<void> {
    return askLog(scope.env, logOfSession(scope, session, "change"), "erase", undefined);
  }
}
