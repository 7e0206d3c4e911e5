import type { Context } from "hono";
import { checkId } from "../../api/names.ts";
import { RunRequest } from "../../api/requests.ts";
import type { Run } from "../../api/types.ts";
import type { Scope } from "../../catalog/context.ts";
import type { NewRun, RunAddress } from "../../executor/runs.ts";
import { readBody } from "../body.ts";
import { lastEventId, type Parameter, sessionOf } from "../parameters.ts";
import { eventStream, json, type Outgoing } from "../responses.ts";
import type { RouteTable } from "../route.ts";

const RUN = "/sessions/:sessionId/runs/:runId";

export const runRoutes: RouteTable = ({ runs, limits }) => {
  const start = {
    method: "POST",
    parameters: ["Idempotency-Key"] as Parameter[],
    body: RunRequest,
    answer: "Run",
    events: "RunEvent",
    async handle(c: Context, scope: Scope): Promise<Run | Outgoing> {
      const { mode, ...request } = await readBody(c, limits, RunRequest);
      const key = c.req.header("idempotency-key");
      if (key !== undefined) checkId("Idempotency-Key", key);
      const run = runs.prepare(scope, {
        ...request,
        runId: request.runId ?? key,
        sessionId: c.req.param("sessionId"),
      } as NewRun);
      if (mode === "stream") return eventStream(await run.stream(lastEventId(c)));
      return mode === "background" ? json(await run.background(), 202) : run.wait();
    },
  } as const;

  return [
    {
      ...start,
      path: "/sessions/:sessionId/runs",
      operationId: "run",
      summary: "Run an agent in a session",
    },
    {
      ...start,
      path: "/runs",
      operationId: "runInNewSession",
      summary: "Run an agent in a new session",
    },
    {
      method: "GET",
      path: `${RUN}/events`,
      operationId: "runEvents",
      summary: "The run's events as SSE, until it ends or waits",
      parameters: ["owner", "Last-Event-ID"],
      answer: undefined,
      events: "RunEvent",
      handle: async (c, scope) => eventStream(await runs.events(scope, runOf(c), lastEventId(c))),
    },
    {
      method: "GET",
      path: RUN,
      operationId: "readRun",
      summary: "A run",
      parameters: ["owner"],
      answer: "Run",
      handle: (c, scope) => runs.read(scope, runOf(c)),
    },
    {
      method: "POST",
      path: `${RUN}/cancel`,
      operationId: "cancelRun",
      summary: "Cancel a run",
      parameters: ["owner"],
      answer: "Run",
      handle: (c, scope) => runs.cancel(scope, runOf(c)),
    },
    {
      method: "GET",
      path: `${RUN}/trace`,
      operationId: "readTrace",
      summary: "The run's spans",
      parameters: ["owner"],
      answer: "RunTrace",
      handle: (c, scope) => runs.trace(scope, runOf(c)),
    },
  ];
};

function runOf(c: Context): RunAddress {
  return { ...sessionOf(c), runId: c.req.param("runId") as string };
}
