// Reads what a server sends. The SDK drops a whole message over one stray or null member, and the
// answer to a finished write must not be lost like that.

import { INTERNAL_ERROR, type JSONRPCMessage } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import {
  isDeeperThan,
  isObject,
  type Path,
  parseOr,
  quoteInexact,
  withoutNulls,
} from "../../util/json.ts";
import { weighJson } from "../../util/weigh.ts";

/** Deeper than any output may be. */
const MAX_DEPTH = 1000;
const MAX_PARSED_BYTES = 64 * 1024 * 1024;

/**
 * The messages in a JSON text, each in the form that the protocol gives it. In a result, a number that
 * would lose digits becomes a string of them.
 */
export function messagesIn(json: string): JSONRPCMessage[] {
  const parsed = parseOr(quoteInexact(json, isResultData), undefined);
  return [parsed].flat().filter(isObject).flatMap(wellFormed) as JSONRPCMessage[];
}

/** A list of tools is no data: its schemas state the bounds of an int64, which may be rounded. */
function isResultData(path: Path): boolean {
  const [member, field] = typeof path[0] === "number" ? path.slice(1, 3) : path;
  return member === "result" && field !== "tools" && field !== "ttlMs";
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
  function take(text: string): void {
    if (isDeeperThan(text, MAX_DEPTH) || weighJson(text) > MAX_PARSED_BYTES) {
      throw new Error("the answer has too many objects, or is nested too deeply");
    }
    messagesIn(text).forEach(onMessage);
  }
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
