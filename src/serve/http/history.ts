import { choiceOf, pageOf, rangeOf, textsOf } from "../parameters.ts";
import { eventStream } from "../responses.ts";
import type { RouteTable } from "../route.ts";

export const historyRoutes: RouteTable = ({ history, watchLists, auth }) => [
  {
    method: "GET",
    path: "/history",
    operationId: "listHistory",
    summary: "Every change, and every call that waited, newest first",
    parameters: [
      "tool",
      "owner",
      "tenant",
      "callStatus",
      "decidedBy",
      "since",
      "until",
      "limit",
      "cursor",
    ],
    answer: "HistoryPage",
    handle(c, scope) {
      const filter = {
        ...textsOf(c, "tool", "owner", "decidedBy"),
        ...rangeOf(c),
        status: choiceOf(c, "callStatus"),
        tenant: c.req.query("tenant"),
      };
      return history.calls(scope, filter, pageOf(c));
    },
  },
  {
    method: "GET",
    path: "/changes",
    operationId: "watchLists",
    summary: "Says, as SSE, when the inbox, history or the list of sessions has changed",
    parameters: ["streamEnd"],
    answer: undefined,
    events: "ListsChanged",
    async handle(c, scope) {
      const untilIdle = choiceOf(c, "streamEnd") === "idle";
      const identify = () => auth.identify(c.req.raw, scope.env);
      return eventStream(await watchLists(scope, { untilIdle, identify }));
    },
  },
  {
    method: "GET",
    path: "/usage",
    operationId: "readUsage",
    summary: "Runs, tokens and dollars, or each tool's calls",
    parameters: ["by", "owner", "tenant", "agent", "model", "since", "until", "cursor"],
    answer: "UsageReport",
    handle(c, scope) {
      const filter = {
        ...textsOf(c, "owner", "agent", "model"),
        ...rangeOf(c),
        by: choiceOf(c, "by") ?? "day",
        tenant: c.req.query("tenant"),
      };
      return history.usage(scope, filter, c.req.query("cursor"));
    },
  },
  {
    method: "GET",
    path: "/budgets",
    operationId: "readBudgets",
    summary: "The caller's budget, and for an auditor its tenant's, with what has been spent",
    answer: "BudgetList",
    handle: (_c, scope) => history.budgets(scope),
  },
];
