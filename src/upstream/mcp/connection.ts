import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  isSpecType,
  type JSONRPCResponse,
  METHOD_NOT_FOUND,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/client";
// This import must stay, even if nothing here uses it. This module is loaded lazily, and the SDK's
// imports make esbuild wrap zod's insides in lazy initialisers. Unless zod's entry is among them,
// esbuild drops the call to those initialisers, and the Worker's eager zod schemas fail at start.
import * as z from "zod";
import { messageOf } from "../../api/errors.ts";
import type { Progress } from "../../api/types.ts";
import { withoutNulls } from "../../util/json.ts";
import type { Endpoint } from "../endpoint.ts";
import { CLIENT_INFO, exchange, tell, type Wire } from "./exchange.ts";
import { refusalOfToken, rpcErrorOf } from "./failures.ts";
import { LAUNCH, type Listed, type ServerIdentity } from "./lock.ts";

const MODERN_REVISION = "2026-07-28";
/** How long a server may ignore `server/discover` before it is taken for an older one. */
const PROBE_MS = 10_000;
const MAX_PAGES = 100;
const NAMED = z.object({ name: z.string() });

export type Kind = "tools" | "prompts";

/** Where a request goes, and in which revision. */
interface Channel extends Wire {
  endpoint: Endpoint;
  /** 2026-07-28 or later. */
  modern: boolean;
}

/** What a handshake found out. Plain data, so requests and Durable Objects can share it. */
export interface Connection extends Channel {
  server: ServerIdentity;
  offers: Record<Kind, boolean>;
}

export interface AskOptions {
  signal: AbortSignal;
  headers?: Record<string, string>;
  meta?: Record<string, unknown>;
  onProgress?(update: Progress): void;
  /** Keeps the runtime alive until a cancellation has gone out. */
  waitUntil?(work: Promise<void>): void;
}

/** Finds the newest revision that the server speaks. `signal` is due to fire at `deadline`. */
export async function connect(
  endpoint: Endpoint,
  signal: AbortSignal,
  deadline = Number.POSITIVE_INFINITY,
): Promise<Connection> {
  const channel = { endpoint, modern: true, protocolVersion: MODERN_REVISION };
  const probe = new AbortController();
  const timer = setTimeout(() => probe.abort(), Math.min(PROBE_MS, (deadline - Date.now()) / 2));
  try {
    const options = { signal: AbortSignal.any([signal, probe.signal]) };
    const found = await ask(channel, "server/discover", {}, options);
    if ([found.supportedVersions].flat().includes(MODERN_REVISION)) {
      return connectionOf(channel, Object(found._meta)[SERVER_INFO_META_KEY], found.capabilities);
    }
  } catch (error) {
    // Some older servers meet the probe with a 500, a 403 or silence, and still initialize.
    if (refusalOfToken(error)) throw error;
  } finally {
    clearTimeout(timer);
  }
  return await initialize(endpoint, signal);
}

/** The handshake of the 2025 revisions. Tools and prompts are alike in each, so any one will do. */
async function initialize(
  endpoint: Endpoint,
  signal: AbortSignal,
  [offered, ...older] = SUPPORTED_PROTOCOL_VERSIONS,
): Promise<Connection> {
  const params = { protocolVersion: offered, capabilities: {}, clientInfo: CLIENT_INFO };
  const request = { jsonrpc: "2.0" as const, id: nextId(), method: "initialize", params };
  try {
    const { answer, sessionId } = await exchange(endpoint, {}, request, { signal });
    const { protocolVersion, serverInfo, capabilities } = resultOf(answer);
    if (typeof protocolVersion !== "string") throw new Error("it did not answer as an MCP server");
    const channel = { endpoint, modern: false, protocolVersion, sessionId };
    await tell(endpoint, channel, { jsonrpc: "2.0", method: "notifications/initialized" }, signal);
    return connectionOf(channel, serverInfo, capabilities);
  } catch (error) {
    // Some servers refuse a revision that they do not know, where they should name their own.
    if (older.length === 0 || !/protocol.?version/i.test(messageOf(error))) throw error;
    return await initialize(endpoint, signal, older);
  }
}

function connectionOf(channel: Channel, serverInfo: unknown, capabilities: unknown): Connection {
  const { name, version } = Object(serverInfo);
  const { tools, prompts, experimental } = Object(capabilities);
  const launch = experimental?.[LAUNCH]?.digest;
  return {
    ...channel,
    server: {
      name: String(name ?? ""),
      version: String(version ?? ""),
      launch: typeof launch === "string" ? launch : undefined,
    },
    // A server that declares neither has most likely forgotten to declare its tools.
    offers: { tools: Boolean(tools) || !prompts, prompts: Boolean(prompts) },
  };
}

/** One request. Throws a `ProtocolError` if the server answers with an error. */
export async function ask(
  channel: Channel,
  method: string,
  params: Record<string, unknown>,
  { signal, headers, meta, onProgress, waitUntil }: AskOptions,
): Promise<Record<string, unknown>> {
  const { endpoint, modern, protocolVersion } = channel;
  const id = nextId();
  const progressToken = String(id);
  const _meta = {
    ...meta,
    ...(onProgress && { progressToken }),
    ...(modern && {
      [PROTOCOL_VERSION_META_KEY]: protocolVersion,
      [CLIENT_INFO_META_KEY]: CLIENT_INFO,
      [CLIENT_CAPABILITIES_META_KEY]: {},
    }),
  };
  // Closing the stream cancels a modern request. A legacy server has to be told.
  const cancel = (): void => {
    const notice = { method: "notifications/cancelled", params: { requestId: id } };
    if (!modern) waitUntil?.(tell(endpoint, channel, { jsonrpc: "2.0", ...notice }));
  };
  signal.addEventListener("abort", cancel);
  const request = { jsonrpc: "2.0" as const, id, method, params: { ...params, _meta } };
  const { answer } = await exchange(endpoint, channel, request, {
    signal,
    headers,
    onMessage(message) {
      if ("id" in message) {
        const error = { code: METHOD_NOT_FOUND, message: "Method not found" };
        const reply = message.method === "ping" ? { result: {} } : { error };
        void tell(endpoint, channel, { jsonrpc: "2.0", id: message.id, ...reply });
      } else if (
        isSpecType.ProgressNotification(message) &&
        message.params.progressToken === progressToken
      ) {
        const { progress, total, message: text } = message.params;
        onProgress?.({ progress, total, message: text });
      }
    },
  }).finally(() => signal.removeEventListener("abort", cancel));
  return resultOf(answer);
}

let lastId: number | undefined;

/** A 32-bit integer, the only ID that some servers can read. Each isolate starts elsewhere. */
function nextId(): number {
  lastId ??= Math.floor(Math.random() * 2 ** 30);
  return ++lastId;
}

function resultOf(answer: JSONRPCResponse): Record<string, unknown> {
  if ("error" in answer) throw new ProtocolError(answer.error.code, answer.error.message);
  return withoutNulls(answer.result);
}

/** Every page of a list. Entries are not validated, so that a bad one does not hide the rest. */
export async function list(
  connection: Connection,
  kind: Kind,
  signal: AbortSignal,
): Promise<Listed[]> {
  if (!connection.offers[kind]) return [];
  const entries = new Map<string, Listed>();
  const cursors = new Set<unknown>();
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { [kind]: page = [], nextCursor } = await pageOf(connection, kind, cursor, signal);
    if (!Array.isArray(page)) throw new Error(`its answer to ${kind}/list has no list of ${kind}`);
    const known = entries.size;
    for (const entry of page.filter(isListed)) entries.set(JSON.stringify(entry), entry);
    // Some servers give a cursor on the last page too, which leads back to a page that we have.
    const isCircling = entries.size === known && (page.some(isListed) || cursors.has(nextCursor));
    if (nextCursor === undefined || isCircling) return [...entries.values()];
    cursor = nextCursor;
    cursors.add(cursor);
  }
  throw new Error(`its list of ${kind} has more than ${MAX_PAGES} pages`);
}

async function pageOf(
  connection: Connection,
  kind: Kind,
  cursor: unknown,
  signal: AbortSignal,
): Promise<Record<string, unknown>> {
  try {
    return await ask(connection, `${kind}/list`, { cursor }, { signal });
  } catch (error) {
    const refusal = rpcErrorOf(error);
    // Servers declare kinds that they do not serve. And "" is a valid cursor, but most mean "none".
    if (refusal && (refusal.code === METHOD_NOT_FOUND || cursor === "")) return {};
    throw error;
  }
}

function isListed(entry: unknown): entry is Listed {
  return NAMED.safeParse(entry).success;
}
