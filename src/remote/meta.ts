import type { JsonObject } from "../api.ts";

/** Keys that belong to one hop: ours, and those that the protocol reserves. */
const RESERVED =
  /^(progressToken$|traceparent$|toolpost\/|([\w-]+\.)?(modelcontextprotocol|mcp)(\.[\w.-]+)?\/)/i;

/** The part of a caller's `_meta` that may go on to another server. */
export function forwardable(meta: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(meta).filter(([key]) => !RESERVED.test(key)));
}
