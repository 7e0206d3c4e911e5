// Reads what a server sends. The SDK drops a whole message over one stray or null member, and the
// answer to a finished write must not be lost like that.
import { INTERNAL_ERROR, type JSONRPCMessage } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { isObject, parseOr, withoutNulls } from "../../util/json.ts";

/** The messages in a JSON text, each in the form that the protocol gives it. */
export function messagesIn(json: string): JSONRPCMessage[] {
  return [parseOr(json, undefined)].flat().filter(isObject).flatMap(wellFormed) as JSONRPCMessage[];
}

function wellFormed(message: Record<string, unknown>): object[] {
  const { id, method, params, result = {}, error } = withoutNulls(message);
  const envelope = { jsonrpc: "2.0", ...(id !== undefined && { id }) };
  if (method) return [{ ...envelope, method, params: withoutNulls(params) }];
  const { code, message: text, data } = Object(error);
  // Beside a result, an error may be an unset struct: `{ "code": 0, "message": "" }`.
  const hasError = isObject(error) ? code || text : error;
  if (id !== undefined && "result" in message && !hasError) {
    return [{ ...envelope, result: isObject(result) ? result : { content: result } }];
  }
  if (error === undefined) return [];
  const reason = typeof text === "string" ? text : JSON.stringify(error);
  return [{ ...envelope, error: { code: Number(code) || INTERNAL_ERROR, message: reason, data } }];
}

/**
 * Hands over each message of a body, which is JSON or an event stream by how it begins, whatever
 * its content type says. What comes out is an event stream with only the event IDs and the retry
 * delay, which is all that the SDK's transport needs to resume it.
 */
export function messageReader(
  onMessage: (message: JSONRPCMessage) => void,
): TransformStream<string, string> {
  let output: TransformStreamDefaultController<string>;
  let isJson: boolean | undefined;
  let json = "";
  const take = (text: string): void => messagesIn(text).forEach(onMessage);
  const events = createParser({
    onEvent: ({ data }) => take(data),
    onId: (id) => output.enqueue(`id: ${id}\ndata:\n\n`),
    onRetry: (ms) => output.enqueue(`retry: ${ms}\n\n`),
  });
  return new TransformStream({
    start(controller) {
      output = controller;
    },
    transform(text) {
      if (isJson === undefined && text.trim()) isJson = /^\s*[{[]/.test(text);
      if (isJson) json += text;
      else events.feed(text);
    },
    // Some servers close the stream without the blank line that ends its last event.
    flush: () => (isJson ? take(json) : events.feed("\n\n")),
  });
}
