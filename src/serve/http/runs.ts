import type { Context } from "hono";
import * as z from "zod";
import { ApiError } from "../../api/errors.ts";
import { checkId } from "../../api/names.ts";
import type { RunRequest } from "../../api/types.ts";
import type { Scope } from "../../calls/request.ts";
import { prepareRun } from "../../sessions/requests.ts";
import { askLog } from "../../sessions/rpc.ts";
import { readBody } from "../body.ts";
import { eventStream, type Route, type RouteTable } from "../route.ts";
import { logOf } from "./sessions.ts";

const RUN = "/sessions/:sessionId/runs/:runId";

const part = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("image"),
    mimeType: z.string().regex(/^image\/[\w.+-]+$/),
    data: z.base64(),
  }),
  z.object({ type: z.literal("image"), url: z.url({ protocol: /^https?$/ }) }),
]);

const runRequest = z.object({
  agent: z.string().max(256),
  input: z.union([z.string().min(1), z.array(part).min(1)]),
  runId: z.string().optional(),
  instructions: z.string().optional(),
  context: z.unknown().optional(),
  meta: z.looseObject({}).optional(),
  maxTurns: z.int().min(1).max(1000).optional(),
  mode: z.enum(["wait", "stream", "background"]).optional(),
});

const ACTIONS = [
  ["GET", "", "readRun", "Run", "A run"],
  ["POST", "/cancel", "cancelRun", "Run", "Cancel a run"],
  ["GET", "/trace", "readTrace", undefined, "The run's spans"],
] as const;

export const runRoutes: RouteTable = (executor) => {
  const start = {
    method: "POST",
    body: runRequest,
    answer: "Run",
    async handle(c: Context, scope: Scope): Promise<Response> {
      const { mode, ...request } = (await readBody(c, executor.limits, runRequest)) as RunRequest;
      const run = prepareRun(executor, scope, { ...request, sessionId: c.req.param("sessionId") });
      if (mode === "stream") return eventStream(await run.stream(lastEventId(c)));
      if (mode === "background") return Response.json(await run.background(), { status: 202 });
      return Response.json(await run.wait());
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
      async handle(c, scope) {
        const query = { runId: runIdOf(c), after: lastEventId(c) };
        return eventStream(await askLog(scope.env, logOf(c, scope), "runEvents", query));
      },
    },
    ...ACTIONS.map(
      ([method, suffix, operation, answer, summary]): Route => ({
        method,
        path: RUN + suffix,
        operationId: operation,
        summary,
        parameters: ["owner"],
        answer,
        handle: async (c, scope) =>
          Response.json(await askLog(scope.env, logOf(c, scope), operation, { runId: runIdOf(c) })),
      }),
    ),
  ];
};

function runIdOf(c: Context): string {
  return checkId("runId", c.req.param("runId"));
}

function lastEventId(c: Context): number {
  const id = Number(c.req.header("last-event-id") ?? 0);
  if (Number.isSafeInteger(id) && id >= 0) return id;
  throw new ApiError("invalid_request", "Last-Event-ID must be the id of an event of this run.");
}
