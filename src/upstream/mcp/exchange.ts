// The SDK's `Client` numbers its requests from 0, so two cannot share a session, and it waits out
// its timeout when a stream breaks. Each request here has a transport and an ID of its own instead.
import {
  type JSONRPCMessage,
  type JSONRPCNotification,
  type JSONRPCRequest,
  type JSONRPCResponse,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { type Endpoint, USER_AGENT } from "../endpoint.ts";
import { messageReader } from "./messages.ts";

export const CLIENT_INFO = { name: "toolpost", version: "1" };
/** Room for the largest output twice over: servers send it as text and as structured content. */
export const MAX_ANSWER_BYTES = 24 * 1024 * 1024;

/** The revision and the session that a handshake agreed on. */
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

/**
 * Sends a request, once. Rejects as soon as no answer can come. Aborting closes its stream.
 * The `sessionId` in its result is new if the request was `initialize`.
 */
export async function exchange(
  endpoint: Endpoint,
  wire: Wire,
  request: JSONRPCRequest,
  { signal, headers, onMessage }: ExchangeOptions,
): Promise<{ answer: JSONRPCResponse; sessionId?: string }> {
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<JSONRPCResponse>();
  function receive(message: JSONRPCMessage): void {
    if ("method" in message) onMessage?.(message);
    else if (String(message.id ?? request.id) === String(request.id)) resolve(message);
  }
  const transport = transportTo(endpoint, wire, receive);
  let cause = "";
  const onAbort = (): void => reject(signal.reason);
  const onRequestStreamEnd = (): void =>
    reject(new Error(`its response ended without an answer${cause}`));
  transport.onerror = (error) => {
    cause ||= ` (${error.message})`;
  };
  transport.onmessage = receive;
  signal.addEventListener("abort", onAbort);
  try {
    void transport.start();
    const [answer] = await Promise.all([
      promise,
      transport.send(request, { headers, onRequestStreamEnd }),
    ]);
    return { answer, sessionId: transport.sessionId };
  } finally {
    signal.removeEventListener("abort", onAbort);
    await transport.close();
  }
}

/** Sends a message that has no answer. Nothing depends on its arrival, so it never rejects. */
export async function tell(
  endpoint: Endpoint,
  wire: Wire,
  message: JSONRPCMessage,
  requestSignal = AbortSignal.timeout(5000),
): Promise<void> {
  await transportTo(endpoint, wire)
    .send(message, { requestSignal })
    .catch(() => {});
}

/** Lets a 2025 server free the session, if it will. Never rejects. */
export async function endSession(endpoint: Endpoint, wire: Wire): Promise<void> {
  const transport = transportTo(endpoint, wire);
  await transport.start();
  const timer = setTimeout(() => transport.close(), 2000);
  await transport.terminateSession().catch(() => {});
  clearTimeout(timer);
}

/** The transport follows a redirect only within the server's origin, so secrets stay there. */
function transportTo(
  { url, headers }: Endpoint,
  { protocolVersion, sessionId }: Wire,
  onMessage?: (message: JSONRPCMessage) => void,
): StreamableHTTPClientTransport {
  const sent = new Headers(headers);
  if (!sent.has("user-agent")) sent.set("user-agent", USER_AGENT);
  return new StreamableHTTPClientTransport(new URL(url), {
    protocolVersion,
    sessionId,
    requestInit: { headers: sent },
    redirectPolicy: "same-origin",
    fetch: async (target, init) => readResponse(await fetch(target, init), onMessage),
  });
}

/** The transport judges a failure by itself. Of a success it sees no message. */
function readResponse(response: Response, onMessage?: (message: JSONRPCMessage) => void): Response {
  const body = response.body?.pipeThrough(sizeLimit());
  if (!response.ok) return new Response(body, response);
  const headers = new Headers(response.headers);
  headers.set("content-type", "text/event-stream");
  if (!onMessage) {
    body?.cancel().catch(() => {});
    return new Response(null, { headers });
  }
  const events = body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(messageReader(onMessage))
    .pipeThrough(new TextEncoderStream());
  return new Response(events, { headers });
}

function sizeLimit(): TransformStream<Uint8Array, Uint8Array> {
  let size = 0;
  return new TransformStream({
    transform(chunk, stream) {
      size += chunk.byteLength;
      if (size > MAX_ANSWER_BYTES) stream.error(new Error("the answer is larger than 24 MiB"));
      else stream.enqueue(chunk);
    },
  });
}
