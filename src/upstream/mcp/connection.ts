import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  Client,
  isSpecType,
  METHOD_NOT_FOUND,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  SdkHttpError,
} from "@modelcontextprotocol/client";
// This import must stay, even if nothing here uses it. This module is loaded lazily, and the SDK's
// imports make esbuild wrap zod's insides in lazy initialisers. Unless zod's entry is among them,
// esbuild drops the call to those initialisers, and the Worker's eager zod schemas fail at start.
import * as z from "zod";
import type { Progress } from "../../api/types.ts";
import type { Endpoint } from "./endpoint.ts";
import { exchange, tell, transportTo, type Wire } from "./exchange.ts";
import { LAUNCH, type Listed, type ServerIdentity } from "./lock.ts";

export const CLIENT_INFO = { name: "toolpost", version: "1" };
const MAX_PAGES = 100;
const NAMED = z.object({ name: z.string() });

export type Kind = "tools" | "prompts";

/** What a handshake found out. Plain data, so requests and Durable Objects can share it. */
export interface Connection extends Wire {
  endpoint: Endpoint;
  /** 2026-07-28 or later. */
  modern: boolean;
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

/** Finds the newest revision that the server speaks. */
export async function connect(endpoint: Endpoint, signal: AbortSignal): Promise<Connection> {
  try {
    return await handshake(endpoint, "auto", signal);
  } catch (error) {
    // Some older servers meet the probe with a 500, a 403 or silence, and still initialize.
    if (error instanceof SdkHttpError && error.status === 401) throw error;
    return await handshake(endpoint, "legacy", signal);
  }
}

async function handshake(
  endpoint: Endpoint,
  mode: "auto" | "legacy",
  signal: AbortSignal,
): Promise<Connection> {
  signal.throwIfAborted();
  const transport = transportTo(endpoint);
  const client = new Client(CLIENT_INFO, {
    versionNegotiation: { mode, probe: { timeoutMs: 10_000 } },
  });
  const close = (): Promise<void> => transport.close();
  signal.addEventListener("abort", close);
  try {
    await client.connect(transport);
    const { name = "", version = "" } = client.getServerVersion() ?? {};
    const { tools, prompts, experimental } = client.getServerCapabilities() ?? {};
    const launch = experimental?.[LAUNCH]?.digest;
    return {
      endpoint,
      modern: client.getProtocolEra() === "modern",
      protocolVersion: transport.protocolVersion,
      sessionId: transport.sessionId,
      server: { name, version, launch: typeof launch === "string" ? launch : undefined },
      offers: { tools: Boolean(tools), prompts: Boolean(prompts) },
    };
  } finally {
    signal.removeEventListener("abort", close);
    await close();
  }
}

/** Lets a legacy server free the session, if it will. */
export async function disconnect(connection: Connection): Promise<void> {
  const transport = transportTo(connection.endpoint, connection);
  await transport.start();
  const timer = setTimeout(() => transport.close(), 2000);
  await transport.terminateSession().catch(() => {});
  clearTimeout(timer);
}

/** One request. Throws a `ProtocolError` if the server answers with an error. */
export async function ask(
  connection: Connection,
  method: string,
  params: Record<string, unknown>,
  { signal, headers, meta, onProgress, waitUntil }: AskOptions,
): Promise<Record<string, unknown>> {
  const { endpoint, modern, protocolVersion } = connection;
  const id = crypto.randomUUID();
  const _meta = {
    ...meta,
    ...(onProgress && { progressToken: id }),
    ...(modern && {
      [PROTOCOL_VERSION_META_KEY]: protocolVersion,
      [CLIENT_INFO_META_KEY]: CLIENT_INFO,
      [CLIENT_CAPABILITIES_META_KEY]: {},
    }),
  };
  // Closing the stream cancels a modern request. A legacy server has to be told.
  const cancel = (): void => {
    const notice = { method: "notifications/cancelled", params: { requestId: id } };
    if (!modern) waitUntil?.(tell(endpoint, connection, { jsonrpc: "2.0", ...notice }));
  };
  signal.addEventListener("abort", cancel);
  const request = { jsonrpc: "2.0" as const, id, method, params: { ...params, _meta } };
  const answer = await exchange(endpoint, connection, request, {
    signal,
    headers,
    onMessage(message) {
      if ("id" in message) {
        const error = { code: METHOD_NOT_FOUND, message: "Method not found" };
        const reply = message.method === "ping" ? { result: {} } : { error };
        void tell(endpoint, connection, { jsonrpc: "2.0", id: message.id, ...reply });
      } else if (isSpecType.ProgressNotification(message) && message.params.progressToken === id) {
        const { progress, total, message: text } = message.params;
        onProgress?.({ progress, total, message: text });
      }
    },
  }).finally(() => signal.removeEventListener("abort", cancel));
  if ("error" in answer) throw new ProtocolError(answer.error.code, answer.error.message);
  return answer.result;
}

/** Every page of a list. Entries are not validated, so that a bad one does not hide the rest. */
export async function list(
  connection: Connection,
  kind: Kind,
  signal: AbortSignal,
): Promise<Listed[]> {
  if (!connection.offers[kind]) return [];
  const entries: unknown[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await ask(connection, `${kind}/list`, { cursor }, { signal });
    if (!Array.isArray(page[kind])) throw new Error(`its answer to ${kind}/list has no ${kind}`);
    entries.push(...page[kind]);
    cursor = page.nextCursor;
    if (typeof cursor !== "string") return entries.filter(isListed);
  }
  throw new Error(`its list of ${kind} has more than ${MAX_PAGES} pages`);
}

function isListed(entry: unknown): entry is Listed {
  return NAMED.safeParse(entry).success;
}
