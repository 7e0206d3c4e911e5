// The SDK's server over an endpoint. It registers a handler for each method and nothing for each
// tool, so building it costs the same for any catalog.

import {
  createMcpHandler,
  isInitializeRequest,
  isLegacyRequest,
  McpServer,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { CALLS_GET } from "../../api/names.ts";
import type { Scope } from "../../catalog/context.ts";
import { continueTrace } from "../../telemetry/trace.ts";
import { callTool } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import { servePromptsAndResources } from "./prompts-resources.ts";
import { type Era, LIST_CACHING, MODERN_REVISION, SERVER_INFO } from "./protocol.ts";
import { withSealedState } from "./request-state.ts";
import { refusalOf } from "./result.ts";
import { ignoreHangUp, progressTo, takesStreams } from "./streams.ts";

/** Without a `trace`, each request has its own. */
export function buildServer(
  endpoint: Endpoint,
  { caller, env, trace }: Omit<Scope, "trace"> & Partial<Scope>,
): McpServer {
  const view = endpoint.served.view(caller);
  const mcp = new McpServer(SERVER_INFO, {
    instructions: view.description,
    cacheHints: {
      "server/discover": LIST_CACHING,
      "tools/list": LIST_CACHING,
      "prompts/list": LIST_CACHING,
      "resources/list": LIST_CACHING,
      "resources/templates/list": LIST_CACHING,
    },
  });
  const { server } = mcp;
  server.registerCapabilities({ tools: { listChanged: false }, logging: {} });
  // The SDK compares `Mcp-Param-*` headers with the arguments by this schema.
  mcp.toolInputSchemaJson = (name) => endpoint.findTool(caller, name)?.tool.info.parameters;

  const era = (): Era =>
    (server.getNegotiatedProtocolVersion() ?? "") >= MODERN_REVISION ? "modern" : "legacy";
  const scopeOf = ({ mcpReq }: ServerContext): Scope => ({
    caller,
    env,
    trace: trace ?? continueTrace(String(mcpReq._meta?.traceparent)),
  });

  server.setRequestHandler("tools/list", () => ({ tools: endpoint.tools[era()](view).listed }));
  server.setRequestHandler("tools/call", ({ params }, ctx) => {
    const served = endpoint.findTool(caller, params.name);
    if (!served && params.name !== CALLS_GET) {
      const error = endpoint.served.whyNoTool(caller, params.name);
      if (error.code !== "unknown_tool") return refusalOf(error);
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `${error.code}: ${error.message}`);
    }
    const scope = scopeOf(ctx);
    return withSealedState(scope, params, ctx, (verified) =>
      callTool(endpoint.executor, scope, {
        served,
        params,
        era: era(),
        headers: ctx.http?.req?.headers,
        connection: ctx.mcpReq,
        requestId: ctx.mcpReq.id,
        onProgress: progressTo(
          (notification) => ctx.mcpReq.notify(notification).catch(ignoreHangUp),
          params._meta?.progressToken,
        ),
        mcp: verified,
      }),
    );
  });
  servePromptsAndResources(mcp, endpoint.served, scopeOf);
  return mcp;
}

/** The server and its transport serve this request alone, so no answer can reach another caller. */
export async function answerWithSdk(
  endpoint: Endpoint,
  scope: Scope,
  original: Request,
  parsedBody: unknown,
): Promise<Response> {
  const streams = takesStreams(original.headers);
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
    await buildServer(endpoint, scope).connect(transport);
    return transport.handleRequest(request, { parsedBody });
  }
  const handler = createMcpHandler(() => buildServer(endpoint, scope), {
    responseMode: streams ? "auto" : "json",
    // Its only warning is that JSON answers leave out notifications.
    logger: { warn() {} },
  });
  return handler.fetch(request, { parsedBody });
}
