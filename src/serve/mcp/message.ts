// Clients write "nothing" in many ways that the SDK refuses: Go and Java as `null`, PHP as `[]`.

import { isObject, withoutNulls } from "../../util/json.ts";
import { parseEmbedded } from "../../util/weigh.ts";

/** The members of `_meta` that are the protocol's. Under any other, `null` is the caller's data. */
const PROTOCOL_META = /^(progressToken$|io\.modelcontextprotocol\/|toolpost\/)/;

/** A client's message in the protocol's own form. A tool's arguments keep their values. */
export function wellFormed(body: unknown): unknown {
  if (!isObject(body) || typeof body.method !== "string") return body;
  const { jsonrpc, id, method, params } = body;
  const message: Record<string, unknown> = { jsonrpc, method };
  // A request whose ID is null must be refused: taken for a notification, it would be dropped.
  if (id !== undefined && (id !== null || !method.startsWith("notifications/"))) message.id = id;
  if (!isNothing(params)) message.params = isObject(params) ? paramsOf(method, params) : params;
  return message;
}

function paramsOf(method: string, given: Record<string, unknown>): Record<string, unknown> {
  const params: Record<string, unknown> = {};
  for (const key in given) if (!isNothing(given[key])) params[key] = given[key];
  // Hosts pass on a model's arguments as the JSON text that it wrote.
  if (typeof params.arguments === "string") {
    params.arguments = parseEmbedded(params.arguments || "{}");
  }
  if (isObject(params._meta)) params._meta = metaOf(params._meta);
  // The server keeps nothing of a handshake, so a fault in these two need not fail it.
  const unread = { capabilities: {}, clientInfo: { name: "", version: "" } };
  return method === "initialize" ? { ...params, ...unread } : params;
}

function metaOf(meta: Record<string, unknown>): Record<string, unknown> {
  if (!hasNull(meta)) return meta;
  const kept = Object.entries(meta).flatMap(([key, value]) => {
    if (!PROTOCOL_META.test(key)) return [[key, value]];
    return value === null ? [] : [[key, withoutNulls(value, Number.POSITIVE_INFINITY)]];
  });
  return Object.fromEntries(kept);
}

function hasNull(value: unknown): boolean {
  return value === null || (typeof value === "object" && Object.values(value).some(hasNull));
}

function isNothing(value: unknown): boolean {
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}
