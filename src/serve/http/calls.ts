import type { Context } from "hono";
import * as z from "zod";
import { ApiError, statusOf } from "../../api/errors.ts";
import type { Call } from "../../api/types.ts";
import type { DirectCall } from "../../calls/request.ts";
import { locateCall } from "../../sessions/addresses.ts";
import { listInbox } from "../../sessions/lists.ts";
import { askLog } from "../../sessions/rpc.ts";
import { readBody, readJson } from "../body.ts";
import { choiceOf, json, pageOf, type Route, type RouteTable } from "../route.ts";
import { answerJsonRpc } from "./execute.ts";

const anyObject = z.looseObject({});

const DECISIONS = {
  approve: {
    summary: "Approve a pending call, optionally with another input, and wait for its outcome",
    body: z.object({ input: z.unknown().optional() }),
  },
  reject: {
    summary: "Reject a pending call",
    body: z.object({ reason: z.string().max(10_000).optional() }),
  },
  resolve: {
    summary: "Say how an unknown call ended",
    body: z.object({
      status: z.enum(["ok", "error"]),
      output: z.unknown().optional(),
      error: z
        .union([z.string(), z.object({ code: z.string().optional(), message: z.string() })])
        .optional(),
    }),
  },
};

export const callRoutes: RouteTable = (executor) => [
  {
    method: "POST",
    path: "/tools/:name",
    operationId: "callTool",
    summary: "Call a tool; the body is its input",
    parameters: ["Idempotency-Key", "X-Session-Id"],
    body: anyObject,
    answer: "Call",
    async handle(c, scope) {
      const name = c.req.param("name") as string;
      const tool = executor.catalog.find(name);
      if (!tool) throw new ApiError("unknown_tool", `There is no tool named "${name}".`);
      const input = (await readJson(c, executor.limits)) ?? {};
      const call = await executor.call(scope, { tool, input, ...callOptions(c) });
      return json(JSON.stringify(call), httpStatusOf(call));
    },
  },
  {
    method: "POST",
    path: "/execute",
    operationId: "execute",
    summary: "JSON-RPC 2.0: the method is a tool, and the params are its input",
    parameters: ["Idempotency-Key", "X-Session-Id"],
    body: z.union([anyObject, z.array(anyObject)]),
    handle: (c, scope) => answerJsonRpc(c, executor, scope, callOptions(c)),
  },
  {
    method: "GET",
    path: "/calls",
    operationId: "listInbox",
    summary: "The inbox: calls that are pending or unknown, oldest first",
    parameters: ["status", "limit", "cursor"],
    answer: "CallPage",
    async handle(c, scope) {
      const status = choiceOf(c, "status", ["pending", "unknown"]);
      return Response.json(
        await listInbox(scope, status ? [status] : ["pending", "unknown"], pageOf(c)),
      );
    },
  },
  {
    method: "GET",
    path: "/calls/:callId",
    operationId: "readCall",
    summary: "A call, with its input and decisions",
    answer: "CallDetail",
    handle: async (c, scope) =>
      Response.json(await executor.readCall(scope, c.req.param("callId") as string)),
  },
  ...(["approve", "reject", "resolve"] as const).map(
    (action): Route => ({
      method: "POST",
      path: `/calls/:callId/${action}`,
      operationId: `${action}Call`,
      ...DECISIONS[action],
      answer: "CallDetail",
      async handle(c, { caller, env }) {
        const callId = c.req.param("callId") as string;
        const decision = await readBody(c, executor.limits, DECISIONS[action].body);
        return Response.json(
          await askLog(env, locateCall(callId).log, action, { ...decision, caller, callId }),
        );
      },
    }),
  ),
];

export type CallOptions = Pick<DirectCall, "idempotencyKey" | "sessionId" | "connection">;

function callOptions({ req: { raw } }: Context): CallOptions {
  return {
    idempotencyKey: raw.headers.get("idempotency-key") ?? undefined,
    sessionId: raw.headers.get("x-session-id") ?? undefined,
    connection: raw,
  };
}

function httpStatusOf({ status, error }: Call): number {
  if (status === "error") return statusOf(error?.code ?? "internal");
  // No client retries a 424 by itself, or takes it for success.
  return { ok: 200, pending: 202, running: 202, unknown: 424 }[status];
}
