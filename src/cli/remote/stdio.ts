import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type JSONRPCResponse,
  PROTOCOL_VERSION_META_KEY,
  type RequestId,
  serializeMessage,
} from "@modelcontextprotocol/client";
import type { JsonSchema } from "../../api/types.ts";
import type { Endpoint } from "../../upstream/endpoint.ts";
import { connect, list } from "../../upstream/mcp/connection.ts";
import { exchange, tell, type Wire } from "../../upstream/mcp/exchange.ts";
import { explain, rpcErrorOf, verdictOn } from "../../upstream/mcp/failures.ts";
import { messagesIn } from "../../upstream/mcp/messages.ts";
import { paramHeaders } from "../../upstream/mcp/param-headers.ts";
import { atPath, describeInexact, inexactNumbers, parseVerbatim } from "../../util/json.ts";
import { note } from "../output.ts";
import { resolveTarget, type TargetOptions } from "../target.ts";
import { readLines } from "./lines.ts";

/**
 * Passes messages between stdio and the Worker unchanged, so the client and the Worker agree on a
 * revision by themselves. Nothing is ever sent twice.
 */
export async function stdio(options: TargetOptions): Promise<void> {
  const { url, key } = await resolveTarget(options);
  const endpoint: Endpoint = {
    url: /\/mcp(\/[^/]+)?$/.test(new URL(url).pathname) ? url : `${url}/mcp`,
    headers: key ? { authorization: `Bearer ${key}` } : {},
    secrets: key ? [key] : [],
  };
  const wire: Wire = {};
  const open = new Map<RequestId, { method: string; controller: AbortController }>();
  const schemas = new Map<string, JsonSchema>();

  /** Over HTTP, a modern call repeats some arguments as headers, which takes the tool's schema. */
  async function headersFor(
    { method, params }: JSONRPCRequest,
    signal: AbortSignal,
  ): Promise<Record<string, string>> {
    if (method === "tools/list") schemas.clear();
    if (method !== "tools/call" || !params?._meta?.[PROTOCOL_VERSION_META_KEY]) return {};
    const name = String(params.name);
    if (!schemas.has(name)) {
      const tools = await list(await connect(endpoint, signal), "tools", signal);
      for (const tool of tools) schemas.set(tool.name, tool.inputSchema as JsonSchema);
    }
    return paramHeaders(schemas.get(name) ?? {}, params.arguments);
  }

  async function relay(request: JSONRPCRequest, signal: AbortSignal): Promise<JSONRPCResponse> {
    const { id, method } = request;
    let sent = false;
    try {
      const headers = await headersFor(request, signal);
      sent = true;
      const { answer } = await exchange(endpoint, wire, request, {
        signal,
        headers,
        onMessage: write,
      });
      if (method === "initialize" && "result" in answer) {
        wire.protocolVersion = String(answer.result.protocolVersion);
      }
      return { ...answer, id };
    } catch (error) {
      const mayHaveRun = sent && method === "tools/call" && verdictOn(error) === "unanswered";
      const warning = mayHaveRun ? " The call may have run: check before you repeat it." : "";
      const message = `${method} failed at ${endpoint.url}: ${explain(error, endpoint)}.${warning}`;
      if (!signal.aborted) note(message);
      const refusal = mayHaveRun ? undefined : rpcErrorOf(error);
      return { jsonrpc: "2.0", id, error: refusal ?? { code: INTERNAL_ERROR, message } };
    }
  }

  async function receive(message: JSONRPCMessage): Promise<void> {
    if ("method" in message && "id" in message) {
      const controller = new AbortController();
      open.set(message.id, { method: message.method, controller });
      const answer = await relay(message, controller.signal);
      open.delete(message.id);
      if (!controller.signal.aborted) write(answer);
    } else if ("method" in message && message.method === "notifications/cancelled") {
      // The Worker keeps no session, so it hears of a cancel when the request's stream closes.
      open.get(message.params?.requestId as RequestId)?.controller.abort();
    } else {
      await tell(endpoint, wire, message);
    }
  }

  readLines(process.stdin, (line) => {
    const messages = messagesIn(line);
    if (messages.length === 0) note("Unusable input: a line is not a JSON-RPC message.");
    const [inexact] = messages.length > 0 ? inexactNumbers(line) : [];
    if (!inexact) return messages.forEach(receive);
    // Relaying it would round the number.
    const error = {
      code: INVALID_PARAMS,
      message: atPath(inexact.path, describeInexact(inexact.digits)),
    };
    for (const request of [parseVerbatim(line)].flat()) {
      const { id } = Object(request);
      if (id !== undefined) write({ jsonrpc: "2.0", id, error });
    }
  });
  // Requests that are under way still get their answers. A subscription has none to wait for.
  process.stdin.on("close", () => {
    for (const { method, controller } of open.values()) {
      if (method === "subscriptions/listen") controller.abort();
    }
  });
}

function write(message: JSONRPCMessage): void {
  process.stdout.write(serializeMessage(message));
}
