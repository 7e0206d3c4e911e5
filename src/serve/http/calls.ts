import type { Context } from "hono";
import * as z from "zod";
import { statusOf } from "../../api/errors.ts";
import { Answer, Approval, Rejection, Resolution } from "../../api/requests.ts";
import type { Call, CallStatus, Failure } from "../../api/types.ts";
import { INBOX_STATUSES } from "../../api/waiting.ts";
import type { DecisionRequest } from "../../calls/decide.ts";
import { stringifyAround, Unparsed } from "../../util/json.ts";
import { readBody, readJson } from "../body.ts";
import { choiceOf, pageOf } from "../parameters.ts";
import { JsonText, json } from "../responses.ts";
import type { Route, RouteTable } from "../route.ts";
import { answerJsonRpc, type CallOptions } from "./execute.ts";

const anyObject = z.looseObject({});

/** No client retries a 424 by itself, or takes it for success. */
const HTTP_STATUSES: Record<Exclude<CallStatus, "error">, number> = {
  ok: 200,
  running: 202,
  pending: 202,
  input_required: 202,
  deferred: 202,
  unknown: 424,
};

const DECISIONS = [
  [
    "approve",
    Approval,
    "Approve a pending call, optionally with another input, and wait for its outcome",
  ],
  ["reject", Rejection, "Reject a pending call, or decline what one asks of its owner"],
  ["answer", Answer, "Answer the question of a call that is input_required"],
  ["cancel", z.object({}), "Stop a call that waits, or a direct call that is running"],
  ["resolve", Resolution, "Say how an unknown call ended"],
] as const;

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
      const tool = executor.served().findTool(scope.caller, name);
      if (!tool) throw executor.served().whyNoTool(scope.caller, name);
      const input = (await readJson(c, executor.limits)) ?? {};
      const { idempotencyKey, sessionId, connection } = callOptions(c);
      const call = await executor.calls.make(scope, {
        tool,
        input,
        idempotencyKey,
        sessionId,
        connection,
        takesUnparsed: true,
      });
      if (!(call.output instanceof Unparsed)) return json(call, httpStatusOf(call));
      return new JsonText(stringifyAround({ ...call, output: null }, "output", call.output.json));
    },
  },
  {
    method: "POST",
    path: "/execute",
    operationId: "execute",
    summary: "JSON-RPC 2.0: the method is a tool, and the params are its input",
    parameters: ["Idempotency-Key", "X-Session-Id"],
    body: z.union([anyObject, z.array(anyObject)]),
    answer: "JsonRpcAnswer",
    otherwise: "no content",
    handle: (c, scope) => answerJsonRpc(c, executor, scope, callOptions(c)),
  },
  {
    method: "GET",
    path: "/calls",
    operationId: "listInbox",
    summary: "The inbox: calls that wait, oldest first",
    parameters: ["status", "tenant", "limit", "cursor"],
    answer: "CallPage",
    handle(c, scope) {
      const status = choiceOf(c, "status");
      return executor.calls.inbox(
        scope,
        status ? [status] : INBOX_STATUSES,
        pageOf(c),
        c.req.query("tenant"),
      );
    },
  },
  {
    method: "GET",
    path: "/calls/:callId",
    operationId: "readCall",
    summary: "A call, with its input and decisions",
    answer: "CallDetail",
    handle: (c, scope) => executor.calls.read(scope, c.req.param("callId") as string),
  },
  {
    method: "GET",
    path: "/calls/:callId/messages",
    operationId: "readCallMessages",
    summary: "What the user and the agent have said in the run of a call that waits for a decision",
    parameters: ["limit", "cursor"],
    answer: "MessagePage",
    handle: (c, scope) =>
      executor.calls.messages(scope, c.req.param("callId") as string, pageOf(c)),
  },
  ...DECISIONS.map(
    ([action, body, summary]): Route => ({
      method: "POST",
      path: `/calls/:callId/${action}`,
      operationId: `${action}Call`,
      summary,
      body,
      answer: "CallDetail",
      async handle(c, scope) {
        const decision = {
          ...(await readBody(c, executor.limits, body)),
          action,
        } as DecisionRequest;
        return executor.calls.decide(scope, c.req.param("callId") as string, decision);
      },
    }),
  ),
];

function callOptions({ req: { raw } }: Context): CallOptions {
  return {
    idempotencyKey: raw.headers.get("idempotency-key") ?? undefined,
    sessionId: raw.headers.get("x-session-id") ?? undefined,
    connection: raw,
  };
}

function httpStatusOf({ status, error }: Call): number {
  return status === "error" ? statusOf(error as Failure) : HTTP_STATUSES[status];
}
