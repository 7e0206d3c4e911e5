import { checkId } from "../api/names.ts";
import type { PageRequest } from "../api/paging.ts";
import type { Page, Session } from "../api/types.ts";
import type { Scope } from "../catalog/context.ts";
import { listSessions } from "../directory/lists.ts";
import { sessionLog } from "../objects/addresses.ts";
import { askLog } from "../sessions/object.ts";
import { sessionOwner } from "./access.ts";

export interface SessionAddress {
  sessionId: string;
  /** By default, the caller. */
  owner?: string;
}

/** The name of a session's log. Throws unless the caller may use that session so. */
export function logOfSession(
  { caller }: Scope,
  { owner, sessionId }: SessionAddress,
  use: "read" | "change",
): string {
  return sessionLog(sessionOwner(caller, owner, use), checkId("The session ID", sessionId));
}

export class Sessions {
  /** Most recently used first. */
  list(
    scope: Scope,
    owner: string | undefined,
    page: PageRequest,
  ): Promise<Page<"sessions", Session>> {
    return listSessions(scope.env, sessionOwner(scope.caller, owner, "read"), page);
  }

  read(scope: Scope, session: SessionAddress): Promise<Session> {
    return askLog(scope.env, logOfSession(scope, session, "read"), "readSession", undefined);
  }

  /** A page of its transcript, of its runs or of its direct calls. */
  page<List extends "messages" | "runs" | "calls">(
    scope: Scope,
    session: SessionAddress,
    list: List,
    page: PageRequest,
  ): ReturnType<typeof askLog<List>> {
    return askLog(scope.env, logOfSession(scope, session, "read"), list, page);
  }

  reset(scope: Scope, session: SessionAddress): Promise<Session> {
    return askLog(scope.env, logOfSession(scope, session, "change"), "reset", scope.caller.id);
  }

  erase(scope: Scope, session: SessionAddress): Promise<void> {
    return askLog(scope.env, logOfSession(scope, session, "change"), "erase", undefined);
  }
}
