import {
  InsufficientScopeError,
  type JSONRPCErrorResponse,
  ProtocolError,
  ProtocolErrorCode,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../api/errors.ts";
import { TokenRefused } from "../../catalog/tool.ts";
import { parseOr } from "../../util/json.ts";
import { BUSY_STATUSES, type Verdict } from "../attempt.ts";
import { briefly, type Endpoint } from "../endpoint.ts";
import { messagesIn } from "./messages.ts";

/** Statuses of a server that has restarted, or forgotten our session. 412 is the bridge's. */
const STALE_STATUSES = [400, 404, 412];
const REFUSING_STATUSES = [301, 307, 308, 401, 402, 403, 405, 406, 410, 413, 414, 415, 422, 431];

const HEADER_MISMATCH = -32020;
const STALE_CODES = [HEADER_MISMATCH, ProtocolErrorCode.UnsupportedProtocolVersion];
const REFUSING_CODES = [
  ProtocolErrorCode.ParseError,
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.MissingRequiredClientCapability,
  ProtocolErrorCode.UrlElicitationRequired,
];

/** Some servers answer for a session that they have lost with 200, and an error of this kind. */
const SESSION_CODES = [-32000, -32001, -32002, ProtocolErrorCode.InvalidRequest];
const SESSION_LOST =
  /^(Bad Request: )?((Server|Session) not initialized|Session (not found|expired)|No valid session)/i;

/**
 * SDKs report a tool that threw, or whose output was invalid, just as one that declined. Only their
 * wording shows that it had begun, and so may have made its change.
 */
const BROKE_OFF = [
  /Invalid (tools\/call|task creation) result|Output validation error/, // TypeScript
  /^Error executing tool \S+($|: \d+ validation errors? for (?!\w+Arguments\b))/, // Python
  /^Error calling tool '|^Upstream request timed out, please retry$/, // FastMCP
];

export function brokeOff(report: string): boolean {
  return BROKE_OFF.some((wording) => wording.test(report));
}

export function verdictOn(error: unknown): Verdict {
  if (error instanceof SdkHttpError) {
    if (STALE_STATUSES.includes(error.status)) return "stale";
    if (BUSY_STATUSES.includes(error.status)) return "busy";
    if (REFUSING_STATUSES.includes(error.status)) return "refused";
  }
  if (error instanceof InsufficientScopeError) return "refused";
  if (error instanceof ProtocolError && !brokeOff(error.message)) {
    if (STALE_CODES.includes(error.code)) return "stale";
    if (SESSION_CODES.includes(error.code) && SESSION_LOST.test(error.message)) return "stale";
    if (REFUSING_CODES.includes(error.code)) return "refused";
  }
  return "unanswered";
}

/** Set if the server wants another token, or one with more scopes. */
export function refusalOfToken(error: unknown): TokenRefused | undefined {
  if (error instanceof SdkHttpError && error.status === 401) return new TokenRefused();
  if (!(error instanceof InsufficientScopeError)) return undefined;
  return new TokenRefused({ scopes: error.requiredScope?.match(/\S+/g) ?? [] });
}

/** The server's JSON-RPC error, whichever HTTP status it came with. */
export function rpcErrorOf(error: unknown): JSONRPCErrorResponse["error"] | undefined {
  if (error instanceof ProtocolError) return error;
  const body = error instanceof SdkHttpError ? String(error.data.text) : "";
  const [message] = Object(parseOr(body, undefined)).jsonrpc ? messagesIn(body) : [];
  return message && "error" in message ? message.error : undefined;
}

/** A short account of a failure, without secrets. */
export function explain(error: unknown, endpoint: Endpoint): string {
  let text = messageOf(error);
  if (error instanceof SdkHttpError) {
    text = `HTTP ${error.status} ${text.replace(/^Error POSTing to endpoint: /, "")}`;
  } else if (error instanceof TypeError && error.cause instanceof Error) {
    text += `: ${error.cause.message}`;
  }
  return briefly(text, endpoint);
}
