// The SDK's `Client` numbers its requests from 0, so two cannot share a session, and it waits out
// its timeout when a stream breaks. Each request here has a transport and an ID of its own instead.
import {
  type JSONRPCMessage,
  type JSONRPCNotification,
  type JSONRPCRequest,
  type JSONRPCResponse,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { Endpoint } from "./endpoint.ts";

/** Room for the largest output twice over: servers send it as text and as structured content. */
export const MAX_ANSWER_BYTES = 24 * 1024 * 1024;

export interface Wire {
  protocolVersion?: string;
  sessionId?: string;
}

export interface ExchangeOptions {
  signal: AbortSignal;
  headers?: Record<string, string>;
  /** Gets what the server says on the request's stream before it answers. */
  onMessage?(message: JSONRPCRequest | JSONRPCNotification): void;
}

/** The transport follows a redirect only within the server's origin, so secrets stay there. */
export function transportTo(
  { url, headers }: Endpoint,
  { protocolVersion, sessionId }: Wire = {},
): StreamableHTTPClientTransport {
  return new StreamableHTTPClientTransport(new URL(url), {
    protocolVersion,
    sessionId,
    requestInit: { headers },
    redirectPolicy: "same-origin",
    fetch: boundedFetch,
  });
}

/** Sends a request, once. Rejects as soon as no answer can come. Aborting closes its stream. */
export async function exchange(
  endpoint: Endpoint,
  wire: Wire,
  request: JSONRPCRequest,
  { signal, headers, onMessage }: ExchangeOptions,
): Promise<JSONRPCResponse> {
  signal.throwIfAborted();
  const transport = transportTo(endpoint, wire);
  const { promise, resolve, reject } = Promise.withResolvers<JSONRPCResponse>();
  let cause = "";
  const onAbort = (): void => reject(signal.reason);
  const onRequestStreamEnd = (): void =>
    reject(new Error(`the stream ended before the answer${cause}`));
  transport.onerror = (error) => {
    cause ||= ` (${error.message})`;
  };
  transport.onmessage = (message) => {
    if ("method" in message) onMessage?.(message);
    else if ((message.id ?? request.id) === request.id) resolve(message);
  };
  signal.addEventListener("abort", onAbort);
  try {
    void transport.start();
    transport.send(request, { headers, onRequestStreamEnd }).catch(reject);
    return await promise;
  } finally {
    signal.removeEventListener("abort", onAbort);
    await transport.close();
  }
}

/** Sends a message that has no answer. Nothing depends on its arrival, so it never rejects. */
export async function tell(endpoint: Endpoint, wire: Wire, message: JSONRPCMessage): Promise<void> {
  await transportTo(endpoint, wire)
    .send(message, { requestSignal: AbortSignal.timeout(5000) })
    .catch(() => {});
}

async function boundedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  // A GET may resume a broken answer. Any other would hold a stream open for nothing.
  if (init?.method === "GET" && !new Headers(init.headers).has("last-event-id")) {
    return new Response(null, { status: 405 });
  }
  const response = await fetch(url, init);
  if (!response.body) return response;
  let size = 0;
  const limiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      size += chunk.byteLength;
      if (size > MAX_ANSWER_BYTES) stream.error(new Error("the answer is larger than 24 MiB"));
      else stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(limiter), response);
}
