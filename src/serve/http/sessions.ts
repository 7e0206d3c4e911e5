import type { Context } from "hono";
import { checkId } from "../../api/names.ts";
import { demand } from "../../auth/grants.ts";
import type { Scope } from "../../calls/request.ts";
import { sessionLog } from "../../sessions/addresses.ts";
import { listSessions } from "../../sessions/lists.ts";
import { askLog } from "../../sessions/rpc.ts";
import { pageOf, type Route, type RouteTable } from "../route.ts";

/** Whose sessions the request is about. An auditor may read another's; only `*` may change them. */
function ownerOf(c: Context, { caller }: Scope): string {
  const owner = c.req.query("owner") || caller.id;
  if (owner !== caller.id)
    demand(caller, c.req.method === "GET" || c.req.method === "HEAD" ? "audit" : "*");
  return owner;
}

export function logOf(c: Context, scope: Scope): string {
  return sessionLog(ownerOf(c, scope), checkId("The session ID", c.req.param("sessionId")));
}

const LISTS = [
  ["messages", "readMessages", "MessagePage", "The transcript since the last reset, oldest first"],
  ["runs", "listRuns", "RunPage", "The session's runs, newest first"],
  ["calls", "listCalls", "CallPage", "The session's direct calls, newest first"],
] as const;

export const sessionRoutes: RouteTable = () => [
  {
    method: "GET",
    path: "/sessions",
    operationId: "listSessions",
    summary: "The caller's sessions, most recently used first",
    parameters: ["owner", "limit", "cursor"],
    answer: "SessionPage",
    handle: async (c, scope) =>
      Response.json(await listSessions(scope.env, ownerOf(c, scope), pageOf(c))),
  },
  {
    method: "GET",
    path: "/sessions/:sessionId",
    operationId: "readSession",
    summary: "A session",
    parameters: ["owner"],
    answer: "Session",
    handle: async (c, scope) =>
      Response.json(await askLog(scope.env, logOf(c, scope), "readSession", undefined)),
  },
  {
    method: "DELETE",
    path: "/sessions/:sessionId",
    operationId: "deleteSession",
    summary: "Erase a session, unless it has work that is running or waiting",
    async handle(c, scope) {
      await askLog(scope.env, logOf(c, scope), "erase", undefined);
      return new Response(null, { status: 204 });
    },
  },
  {
    method: "POST",
    path: "/sessions/:sessionId/reset",
    operationId: "resetSession",
    summary: "Cancel the session's run and start its conversation afresh",
    answer: "Session",
    handle: async (c, scope) =>
      Response.json(await askLog(scope.env, logOf(c, scope), "reset", { by: scope.caller.id })),
  },
  ...LISTS.map(
    ([name, operation, answer, summary]): Route => ({
      method: "GET",
      path: `/sessions/:sessionId/${name}`,
      operationId: operation,
      summary,
      parameters: ["owner", "limit", "cursor"],
      answer,
      handle: async (c, scope) =>
        Response.json(await askLog(scope.env, logOf(c, scope), operation, pageOf(c))),
    }),
  ),
];
