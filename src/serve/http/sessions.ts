import {
  choiceOf,
  lastEventId,
  type Parameter,
  pageOf,
  queryOf,
  rangeOf,
  sessionOf,
  textsOf,
} from "../parameters.ts";
import { eventStream } from "../responses.ts";
import type { Route, RouteTable } from "../route.ts";

const SESSION = "/sessions/:sessionId";
const PAGED: Parameter[] = ["owner", "limit", "cursor"];

const LISTS = [
  ["messages", "readMessages", "MessagePage", "The transcript since the last reset, oldest first"],
  ["runs", "listRuns", "RunPage", "The session's runs, newest first"],
  ["calls", "listCalls", "CallPage", "The session's direct calls, newest first"],
] as const;

export const sessionRoutes: RouteTable = ({ sessions, auth }) => [
  {
    method: "GET",
    path: "/sessions",
    operationId: "listSessions",
    summary: "The caller's sessions, or for an auditor everyone's, most recently used first",
    parameters: [...PAGED, "tenant", "agent", "runStatus", "since", "q"],
    answer: "SessionPage",
    handle(c, scope) {
      const filter = {
        ...textsOf(c, "owner", "agent"),
        q: queryOf(c),
        since: rangeOf(c).since,
        status: choiceOf(c, "runStatus"),
        tenant: c.req.query("tenant"),
      };
      return sessions.list(scope, filter, pageOf(c));
    },
  },
  {
    method: "GET",
    path: SESSION,
    operationId: "readSession",
    summary: "A session",
    parameters: ["owner"],
    answer: "Session",
    handle: (c, scope) => sessions.read(scope, sessionOf(c)),
  },
  {
    method: "DELETE",
    path: SESSION,
    operationId: "deleteSession",
    summary: "Erase a session, unless it has work that is running or waiting",
    parameters: ["owner"],
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      await sessions.erase(scope, sessionOf(c));
      return new Response(null, { status: 204 });
    },
  },
  {
    method: "POST",
    path: `${SESSION}/reset`,
    operationId: "resetSession",
    summary: "Cancel the session's run and start its conversation afresh",
    parameters: ["owner"],
    answer: "Session",
    handle: (c, scope) => sessions.reset(scope, sessionOf(c)),
  },
  {
    method: "GET",
    path: `${SESSION}/events`,
    operationId: "sessionEvents",
    summary: "The session's events as SSE, across its runs",
    parameters: ["owner", "from", "streamEnd", "Last-Event-ID"],
    answer: undefined,
    events: "SessionEvent",
    async handle(c, scope) {
      const from = choiceOf(c, "from");
      const events = await sessions.watch(scope, sessionOf(c), {
        after: lastEventId(c) || (from === "now" ? from : 0),
        untilIdle: choiceOf(c, "streamEnd") === "idle",
        identify: () => auth.identify(c.req.raw, scope.env),
      });
      return eventStream(events);
    },
  },
  ...LISTS.map(
    ([list, operationId, answer, summary]) =>
      ({
        method: "GET",
        path: `${SESSION}/${list}`,
        operationId,
        summary,
        parameters: list === "messages" ? [...PAGED, "hidden"] : PAGED,
        answer,
        handle(c, scope) {
          const hidden = choiceOf(c, "hidden") === "true";
          return sessions.page(scope, sessionOf(c), list, { ...pageOf(c), hidden });
        },
      }) as Route,
  ),
];
