import { choiceOf, pageOf, rangeOf, textsOf } from "../parameters.ts";
import type { RouteTable } from "../route.ts";

export const historyRoutes: RouteTable = ({ history }) => [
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
    path: "/usage",
    operationId: "readUsage",
    summary: "Runs, tokens and dollars, or each tool's calls",
    parameters: ["by", "owner", "tenant", "since", "until", "cursor"],
    answer: "UsageReport",
    handle(c, scope) {
      const filter = {
        ...textsOf(c, "owner"),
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
