// The `ctx` that the user's code is given.

import type { ServerContext } from "@modelcontextprotocol/server";
import type { Json, JsonObject, Progress } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Trace } from "../telemetry/trace.ts";
import type { Env } from "../util/env.ts";

/** Who is asking, with which bindings, and in which trace. Each `ctx` is made from one. */
export interface Scope {
  caller: Caller;
  env: Env;
  trace: Trace;
  /** Where the HTTP API is, as the request reached it. Absent if no request is behind the work. */
  apiUrl?(): string | undefined;
}

/** What every `ctx` has. */
export interface BaseContext {
  env: Env;
  caller: Caller;
  traceId: string;
  traceparent: string;
  /** The run's `meta`, or an MCP request's `_meta`. */
  meta: JsonObject;
  /** Fires on a timeout or a cancel. */
  signal: AbortSignal;
}

/** For a prompt, a resource or a completion. */
export interface ReadContext extends BaseContext {
  /** The SDK's request context, over MCP. A tool gets it only as an unlogged `read` with `mcp: true`. */
  mcp?: ServerContext;
}

/** For an agent's `instructions`, `model` and `toolFilter` functions. */
export interface RunContext extends BaseContext {
  sessionId: string;
  runId: string;
  /** The run's `context`. It comes from the caller, so it is never proof of identity. */
  context?: Json;
}

/** For a tool's functions and for hooks. */
export interface ToolContext
  extends ReadContext,
    Partial<Pick<RunContext, "sessionId" | "runId" | "context">> {
  /** The tool's full name: `orders.refund`. */
  tool: string;
  /** Unique, and the same across retries and restarts: use it as a downstream idempotency key. */
  callId: string;
  /** Counts from 1. */
  attempt: number;
  /** How long this attempt may take: the tool's `timeout`, or `limits.toolTimeoutMs`. */
  timeoutMs: number;
  /** Only in the `run` of a `deferred` tool: where to POST the result. It holds a secret. */
  callbackUrl: string;
  progress(update: Progress): void;
  /** The caller's token for the tool's `connection`. Hooks and rules do not get it. */
  token?: string;
}
