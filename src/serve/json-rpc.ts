// JSON-RPC's own errors, for `execute` and MCP alike. Taking them from the SDK would evaluate it.

import { isRawNumber, type RawNumber } from "../util/json.ts";

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

/** `undefined` for a notification, which is carried out and not answered. */
export type Id = string | number | RawNumber | null | undefined;

export function isId(id: unknown): id is Id {
  return id === null || /^(undefined|string|number)$/.test(typeof id) || isRawNumber(id);
}

export function failure(id: Id, code: number, message: string, data?: unknown): string {
  return JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data } });
}
