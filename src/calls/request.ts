import type { ServerContext } from "@modelcontextprotocol/server";
import type { JsonObject, Progress } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { CatalogTool } from "../catalog/catalog-tool.ts";
import type { Trace } from "../telemetry/trace.ts";
import type { Env } from "../util/env.ts";

/** Who is asking, where, and in which trace. */
export interface Scope {
  caller: Caller;
  env: Env;
  trace: Trace;
}

/** A call that a caller makes itself, not through an agent. */
export interface DirectCall {
  tool: CatalogTool;
  input: unknown;
  /** As they arrived; the executor checks them. */
  idempotencyKey?: unknown;
  sessionId?: unknown;
  /** The call's batch, its place there, and how many identical calls stand before it. */
  batch?: { id: string; position: number; occurrence: number };
  meta?: JsonObject;
  /** The caller's connection. It cancels only a read that runs outside a log. */
  connection?: { readonly signal: AbortSignal };
  onProgress?(update: Progress): void;
  mcp?: ServerContext;
}
