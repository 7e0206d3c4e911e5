import type { McpServer } from "@modelcontextprotocol/server";
import { type Context, Hono } from "hono";
import { ApiError, statusOf } from "../../api/errors.ts";
import { callerFrom, type Identity } from "../../auth/custom.ts";
import type { Caller } from "../../auth/grants.ts";
import type { Executor } from "../../executor/executor.ts";
import { isBusy } from "../../room/room.ts";
import { continueTrace, traceIdOf } from "../../telemetry/trace.ts";
import type { Env } from "../../util/env.ts";
import { describeInexact, isRawNumber } from "../../util/json.ts";
import { checkOptions, type OptionNames } from "../../util/options.ts";
import { type RpcBody, readRpc } from "../body.ts";
import { guarded } from "../gate.ts";
import { failure, INVALID_PARAMS, INVALID_REQUEST, isId, PARSE_ERROR } from "../json-rpc.ts";
import { JsonText, type Outgoing } from "../responses.ts";
import { answerDirectly } from "./direct.ts";
import { endpointOf } from "./endpoint.ts";
import { wellFormed } from "./message.ts";
import type { McpScope } from "./protocol.ts";
import { asStream, streamIfSlow, takesOnlyStreams, takesStreams } from "./streams.ts";

/**
 * The MCP server: every service at `/mcp`, and each one alone at `/mcp/{service}`.
 *
 * @example app.route("/", mcpRoutes(executor))
 */
export function mcpRoutes(
  executor: Executor,
  { consolePath }: Pick<McpScope, "consolePath"> = {},
): Hono {
  const handler = guarded(
    executor,
    (c, scope) => serve(c, executor, Object.assign(scope, { consolePath })),
    { mcp: true },
  );
  return new Hono({ strict: false }).all("/mcp", handler).all("/mcp/:service", handler);
}

type Message = {
  id?: unknown;
  method?: unknown;
  params?: { requestId?: unknown; _meta?: { traceparent?: unknown } };
};

async function serve(c: Context, executor: Executor, scope: McpScope): Promise<Outgoing> {
  const endpoint = endpointOf(executor, c.req.param("service"));
  if (c.req.method !== "POST") {
    return refuse(405, INVALID_REQUEST, "This MCP server keeps no sessions and takes only POST.");
  }
  let read: RpcBody;
  try {
    read = await readRpc(c, executor.limits);
  } catch (error) {
    if (!(error instanceof ApiError) || isBusy(error)) throw error;
    const code = error.code === "invalid_json" ? PARSE_ERROR : INVALID_REQUEST;
    return refuse(statusOf(error), code, error.message);
  }
  const body = wellFormed(read.body) as Message | null | undefined;
  if (body === undefined) return refuse(400, PARSE_ERROR, "The request body is empty.");
  if (Array.isArray(body)) {
    const message = "Send one MCP message in each request. Nothing in this batch was carried out.";
    return refuse(400, INVALID_REQUEST, message);
  }
  // The SDK takes only an ID that is a string or a safe integer.
  const problem = isRawNumber(body?.id)
    ? `id: ${describeInexact(body.id.rawJSON)}`
    : read.refusals.get(read.body);
  if (problem && body?.id !== undefined && isId(body.id)) {
    return new JsonText(failure(body.id, INVALID_PARAMS, problem));
  }
  const traceparent = body?.params?._meta?.traceparent;
  if (typeof traceparent === "string" && traceIdOf(traceparent))
    scope.trace = continueTrace(traceparent);

  if (body?.method === "notifications/cancelled") {
    await executor.calls.giveUp(scope, body.params?.requestId);
  }

  const request = c.req.raw;
  const askSdk = (): Promise<Response> =>
    import("./sdk.ts").then((sdk) => sdk.answerWithSdk(endpoint, scope, request, body));
  const answer = answerDirectly(endpoint, scope, request, body, askSdk) ?? askSdk();
  const accept = request.headers.get("accept");
  const mayStream = answer instanceof Promise && takesStreams(accept);
  const response = await (mayStream ? streamIfSlow(answer) : answer);
  return takesOnlyStreams(accept) ? asStream(response) : response;
}

function refuse(status: number, code: number, message: string): Response {
  const headers = { "content-type": "application/json", ...(status === 405 && { allow: "POST" }) };
  return new Response(failure(null, code, message), { status, headers });
}

export interface McpServerOptions {
  /** Who is at the other end; you vouch for it. A caller from `guarded` stays who it is. */
  caller: Identity | Caller;
  env: Env;
  /** Serve only this service. */
  service?: string;
}

const SERVER_OPTIONS: OptionNames<McpServerOptions> = { caller: true, env: true, service: true };

/**
 * The MCP server for one connection, on any transport of the SDK.
 *
 * @example
 * const caller = { id: "reports", grants: ["call:orders.get"] };
 * const server = await createMcpServer(executor, { caller, env });
 * await server.connect(transport);
 */
export async function createMcpServer(
  executor: Executor,
  options: McpServerOptions,
): Promise<McpServer> {
  checkOptions("createMcpServer", options, SERVER_OPTIONS);
  const { caller, env, service } = options;
  const { buildServer } = await import("./sdk.ts");
  return buildServer(endpointOf(executor, service), {
    caller: "source" in caller ? caller : callerFrom("server", caller),
    env,
  });
}
