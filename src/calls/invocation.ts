import type { Limits } from "../api/limits.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { Borrower } from "../catalog/connection.ts";
import type { Scope, ToolContext } from "../catalog/context.ts";
import type { Hooks, WorkerHooks } from "../catalog/hooks.ts";
import { NoToken } from "../catalog/tool.ts";
import type { Trace } from "../telemetry/trace.ts";
import type { Awaitable } from "../util/time.ts";
import { ProgressPacer } from "./progress.ts";
import {
  type Answer,
  baseContext,
  CANCELLED,
  type Cancellable,
  type NoAnswer,
  runUserCode,
} from "./user-code.ts";

/** The deployed code and settings that calls are made with. */
export interface CallRuntime {
  catalog: Catalog;
  hooks: WorkerHooks;
  limits: Limits;
  /** Where others reach the HTTP API, if that is not where each request finds it. */
  apiUrl?: string;
}

/** One call to one tool, with all that the pipeline needs to make it. */
export interface Invocation extends Borrower {
  tool: CatalogTool;
  /** As it was sent. */
  input: unknown;
  /** The Worker's, the agent's, the service's, then the connection's. */
  hooks: Hooks[];
  limits: Limits;
  timeoutMs: number;
  trace: Trace;
  ctx: Omit<ToolContext, "signal" | "attempt" | "timeoutMs" | "callbackUrl">;
  /** What the tool's code has been given, and no output, error or log line may repeat. */
  secrets: string[];
  cancel?: Cancellable;
  /** What stands behind `ctx.progress`, if anyone may be listening. */
  pacer?: ProgressPacer;
  /** Its output may be given as `Unparsed`. */
  takesUnparsed?: boolean;
}

interface InvocationOptions
  extends Pick<ToolContext, "callId" | "sessionId" | "runId" | "context" | "mcp">,
    Partial<Pick<ToolContext, "meta" | "progress">> {
  /** The least time between two updates of progress, after the first few. */
  progressPauseMs?: number;
  isLogged?: boolean;
  takesUnparsed?: boolean;
  tool: CatalogTool;
  input: unknown;
  agentHooks?: Hooks;
  cancel?: Cancellable;
}

export function newInvocation(
  { hooks, limits, apiUrl }: CallRuntime,
  scope: Scope,
  options: InvocationOptions,
): Invocation {
  const { tool, callId, sessionId, runId, context, mcp, cancel } = options;
  const secrets: string[] = [];
  const pacer =
    options.progress && new ProgressPacer(options.progress, secrets, options.progressPauseMs);
  const progress = pacer?.report ?? (() => {});
  const { env, caller, traceId, traceparent, meta } = baseContext(scope, options.meta);
  const call: Invocation = {
    tool,
    input: options.input,
    isLogged: options.isLogged,
    takesUnparsed: options.takesUnparsed,
    apiUrl: () => apiUrl ?? scope.apiUrl?.(),
    hooks: hooksFor(tool, hooks, options.agentHooks),
    limits,
    timeoutMs: tool.definition.timeout ?? limits.toolTimeoutMs,
    trace: scope.trace,
    cancel,
    pacer,
    secrets,
    ctx: {
      env,
      caller,
      traceId,
      traceparent,
      meta,
      tool: tool.name,
      callId,
      sessionId,
      runId,
      context,
      progress,
      mcp,
    },
  };
  const { connection } = tool;
  // A plain read has no intent or approval to come before, so `withToken` finds out soon enough.
  if (connection && (call.isLogged || tool.definition.approval))
    call.hooks.push({ beforeToolCall: () => connection.demand(call) });
  return call;
}

export function hooksFor(tool: CatalogTool, ...outer: (Hooks | undefined)[]): Hooks[] {
  return [...outer, tool.definition.service.hooks].filter((hooks) => !!hooks);
}

type ToolCode<T> = (ctx: ToolContext) => Awaitable<T>;

/** The same code, with `ctx.token` if the tool has a connection. */
export function withToken<T>(call: Invocation, code: ToolCode<T>): ToolCode<T> {
  const { connection } = call.tool;
  if (!connection) return code;
  return (ctx) =>
    connection.lend(call, (token) => {
      // A renewal may outlast the call, and nothing may be sent after a timeout or a cancel.
      // Reading the signal costs CPU, so the first attempt of a direct read skips it.
      if ((call.isLogged || ctx.token !== undefined) && ctx.signal.aborted)
        throw new NoToken(CANCELLED);
      return code(Object.assign(ctx, { token }));
    });
}

/** Runs one of the tool's functions, or its hooks, under the tool's timeout. Never rejects. */
export function runToolCode<T>(
  { ctx, timeoutMs, pacer, input, secrets }: Invocation,
  code: (ctx: ToolContext) => Awaitable<T>,
  {
    attempt = 1,
    cancel,
    outcome,
  }: { attempt?: number; cancel?: Cancellable; outcome?: object } = {},
): Awaitable<Answer<T> | NoAnswer<T>> {
  const result = runUserCode({ ...ctx, attempt, timeoutMs } as ToolContext, code, {
    subject: "The tool",
    timeoutMs,
    cancel,
    given: [input, outcome],
    secrets,
  });
  // The last update goes out before the answer does.
  if (result instanceof Promise) return pacer ? result.finally(pacer.flush) : result;
  pacer?.flush();
  return result;
}
