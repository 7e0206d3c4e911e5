import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { Scope } from "../calls/request.ts";
import type { Endpoint } from "./endpoint.ts";
import { buildServer } from "./server.ts";
import { takesStreams } from "./streams.ts";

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
