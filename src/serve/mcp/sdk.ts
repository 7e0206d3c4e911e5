// The SDK's server over an endpoint. It registers a handler for each method and nothing for each
// tool, so building it costs the same for any catalog.

import {
  createMcpHandler,
  isInitializeRequest,
  isLegacyRequest,
  McpServer,
  MissingRequiredClientCapabilityError,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { ApiError } from "../../api/errors.ts";
import { CALLS_GET } from "../../api/names.ts";
import type { JsonObject } from "../../api/types.ts";
import type { Reader, Served } from "../../executor/served.ts";
import { publicError } from "../../telemetry/log.ts";
import { continueTrace } from "../../telemetry/trace.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import { callTool, type ToolRequest } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import { capabilitiesOf, LISTS, rpcErrorOf, UNCHANGING } from "./prompts-resources.ts";
import {
  CALL_STATE,
  type Era,
  hostOf,
  LIST_CACHING,
  type McpScope,
  MODERN_REVISION,
  SERVER_INFO,
  TASKS,
} from "./protocol.ts";
import { withSealedState } from "./request-state.ts";
import { refusalOf } from "./result.ts";
import { meantBy } from "./search.ts";
import { ignoreHangUp, progressTo, takesStreams } from "./streams.ts";
import { cancelTask, readTask, updateTask } from "./tasks.ts";

/** Without a `trace`, each request has its own. */
export function buildServer(
  endpoint: Endpoint,
  given: Omit<McpScope, "trace"> & Partial<McpScope>,
  knownEra?: Era,
): McpServer {
  const { caller } = given;
  const scopeOf = ({ mcpReq }: ServerContext): McpScope => ({
    ...given,
    trace: given.trace ?? continueTrace(String(mcpReq._meta?.traceparent)),
  });
  const view = endpoint.served.view(caller);
  const mcp = new McpServer(SERVER_INFO, {
    instructions: view.description,
    extensions: knownEra === "legacy" ? [] : [tasksExtension(endpoint, scopeOf)],
    cacheHints: {
      "server/discover": LIST_CACHING,
      "tools/list": LIST_CACHING,
      "prompts/list": LIST_CACHING,
      "resources/list": LIST_CACHING,
      "resources/templates/list": LIST_CACHING,
    },
  });
  const { server } = mcp;
  // Some clients ask for every list and give up after an error, so all have a handler.
  const all = { tools: UNCHANGING, prompts: UNCHANGING, resources: UNCHANGING };
  server.registerCapabilities({ ...all, logging: {}, completions: {} });
  // The SDK compares `Mcp-Param-*` headers with the arguments by this schema.
  mcp.toolInputSchemaJson = (name) => endpoint.findTool(caller, name)?.tool.info.parameters;

  const era = (): Era =>
    (server.getNegotiatedProtocolVersion() ?? "") >= MODERN_REVISION ? "modern" : "legacy";

  server.setRequestHandler("tools/list", () => ({ tools: endpoint.tools[era()](view).listed }));
  server.setRequestHandler("tools/call", ({ params: asked }, ctx) => {
    const params = meantBy(endpoint, caller, asked);
    if (!("name" in params)) return params.answer();
    const served = endpoint.findTool(caller, params.name);
    if (!served && params.name !== CALLS_GET) {
      const error = endpoint.served.whyNoTool(caller, params.name);
      if (error.code !== "unknown_tool") return refusalOf(error);
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `${error.code}: ${error.message}`);
    }
    const host = hostOf(ctx.mcpReq.envelope);
    if (served?.tool.definition.task && !host.takesTasks) {
      throw new MissingRequiredClientCapabilityError(
        { requiredCapabilities: { extensions: { [TASKS]: {} } } },
        `${params.name} runs as a task, so the client must declare the extension ${TASKS}.`,
      );
    }
    const scope = scopeOf(ctx);
    const request: ToolRequest = {
      served,
      params,
      era: era(),
      host,
      headers: ctx.http?.req?.headers,
      connection: ctx.mcpReq,
      requestId: ctx.mcpReq.id,
      onProgress: progressTo(
        (notification) => ctx.mcpReq.notify(notification).catch(ignoreHangUp),
        params._meta?.progressToken,
      ),
    };
    const state = ctx.mcpReq.requestState<string>();
    if (state?.startsWith(CALL_STATE)) {
      const returning = {
        callId: state.slice(CALL_STATE.length),
        replies: ctx.mcpReq.inputResponses ?? {},
      };
      return callTool(endpoint, scope, { ...request, returning });
    }
    return withSealedState(scope, params, ctx, (mcp) =>
      callTool(endpoint, scope, { ...request, mcp }),
    );
  });
  servePromptsAndResources(mcp, endpoint.served, scopeOf);
  Object.assign(server.getCapabilities(), capabilitiesOf(endpoint.served));
  return mcp;
}

function servePromptsAndResources(
  { server }: McpServer,
  served: Served,
  scopeOf: (ctx: ServerContext) => McpScope,
): void {
  function reading<T>(
    ctx: ServerContext,
    read: (reader: Reader) => Promise<T>,
    about?: object,
  ): Promise<T> {
    const meta = forwardable((ctx.mcpReq._meta ?? {}) as JsonObject);
    const reader = { ...scopeOf(ctx), connection: ctx.mcpReq, meta, mcp: ctx };
    return read(reader).catch((error) => {
      throw error instanceof ApiError ? new ProtocolError(...rpcErrorOf(error, about)) : error;
    });
  }

  for (const method of Object.keys(LISTS) as (keyof typeof LISTS)[]) {
    server.setRequestHandler(method, (_request, ctx) =>
      LISTS[method](served.view(scopeOf(ctx).caller)),
    );
  }
  server.setRequestHandler("prompts/get", ({ params }, ctx) =>
    withSealedState(scopeOf(ctx), params, ctx, (verified) =>
      reading(verified, (reader) => served.getPrompt(reader, params.name, params.arguments)),
    ),
  );
  server.setRequestHandler("resources/read", ({ params: { uri } }, ctx) =>
    reading(ctx, (reader) => served.readResource(reader, uri), { uri }),
  );
  // Updates are neither advertised nor sent, but some 2025 clients subscribe all the same.
  server.setRequestHandler("resources/subscribe", () => ({}));
  server.setRequestHandler("resources/unsubscribe", () => ({}));

  server.setRequestHandler("completion/complete", ({ params: { ref, argument, context } }, ctx) =>
    reading(ctx, (reader) => {
      const of = ref.type === "ref/prompt" ? { name: ref.name } : { uri: ref.uri };
      return served.complete(reader, of, argument, context?.arguments);
    }),
  );
}

function tasksExtension(
  endpoint: Endpoint,
  scopeOf: (ctx: ServerContext) => McpScope,
): TasksExtension {
  // The store is not given the request. `principal` is, just before each use of the store.
  let ctx: ServerContext;
  function use<T>(operation: (scope: McpScope) => Promise<T>): Promise<T> {
    const scope = scopeOf(ctx);
    return operation(scope).catch((error) => {
      const failure = publicError(error, scope.env, { traceId: scope.trace.traceId });
      throw new ProtocolError(...rpcErrorOf(failure));
    });
  }
  return new TasksExtension(
    {
      create: () => Promise.reject(new Error("A task is made by making a call.")),
      get: (id) => use((scope) => readTask(endpoint, scope, id, hostOf(ctx.mcpReq.envelope))),
      update: (id, replies) => use((scope) => updateTask(endpoint, scope, id, replies)),
      cancel: (id) => use((scope) => cancelTask(endpoint, scope, id)),
    },
    {
      principal(current) {
        ctx = current;
        return scopeOf(ctx).caller.id;
      },
    },
  );
}

/** The server and its transport serve this request alone, so no answer can reach another caller. */
export async function answerWithSdk(
  endpoint: Endpoint,
  scope: McpScope,
  original: Request,
  parsedBody: unknown,
): Promise<Response> {
  const streams = takesStreams(original.headers.get("accept"));
  // The SDK insists on these two headers, which real clients often get wrong.
  const headers = new Headers(original.headers);
  headers.set("accept", "application/json, text/event-stream");
  headers.set("content-type", "application/json");
  // Some send their newest revision in the header of a 2025 handshake, whose body negotiates it.
  if (isInitializeRequest(parsedBody) && !parsedBody.params._meta?.[PROTOCOL_VERSION_META_KEY]) {
    headers.delete("mcp-protocol-version");
  }
  const request = new Request(original.url, { method: "POST", headers, signal: original.signal });

  if (!streams && (await isLegacyRequest(request, parsedBody))) {
    const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
    await buildServer(endpoint, scope, "legacy").connect(transport);
    return transport.handleRequest(request, { parsedBody });
  }
  const handler = createMcpHandler(({ era }) => buildServer(endpoint, scope, era), {
    responseMode: streams ? "auto" : "json",
    // Its only warning is that JSON answers leave out notifications.
    logger: { warn() {} },
  });
  return handler.fetch(request, { parsedBody });
}
