import type { ServerContext } from "@modelcontextprotocol/server";
import { checkId } from "../api/names.ts";
import type { PageRequest } from "../api/paging.ts";
import type { Call, CallDetail, JsonObject, Page, Progress } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import type { DecisionRequest } from "../calls/decide.ts";
import { type CallRuntime, newInvocation } from "../calls/invocation.ts";
import type { Outcome } from "../calls/outcome.ts";
import { runPipeline } from "../calls/pipeline.ts";
import { CANCELLED, type Cancellable } from "../calls/user-code.ts";
import { type CatalogTool, canWait } from "../catalog/compile-tool.ts";
import type { Scope } from "../catalog/context.ts";
import { listWaiting } from "../directory/lists.ts";
import { callerLog, locateCall, sessionLog } from "../objects/addresses.ts";
import { readInRoom } from "../room/reads.ts";
import { waitForRoom } from "../room/room.ts";
import { withinSight } from "../runs/shown.ts";
import { askLog } from "../sessions/object.ts";
import { logCall, logException } from "../telemetry/log.ts";
import { digestOf, randomHex } from "../util/hash.ts";
import { demand, demandDecider, demandVisible, sightOf, visibleCalls } from "./access.ts";

/** A call that a caller makes itself, not through an agent. */
export interface DirectCall {
  tool: CatalogTool;
  input: unknown;
  /** These two are as they arrived, and are checked here. */
  idempotencyKey?: unknown;
  sessionId?: unknown;
  /** Set by `Calls.batch`: the batch, the call's place, and how many identical ones precede it. */
  batch?: { id: string; position: number; occurrence: number };
  meta?: JsonObject;
  /** The caller's connection. It cancels only a read that runs outside a log. */
  connection?: Cancellable;
  onProgress?(update: Progress): void;
  mcp?: ServerContext;
}

export class Calls {
  readonly #runtime: CallRuntime;

  constructor(runtime: CallRuntime) {
    this.#runtime = runtime;
  }

  /**
   * Resolves when the call has ended or waits. Throws an `ApiError` if no call was made: no grant,
   * a reused key, or a repeat of a call in progress.
   */
  async make(scope: Scope, given: DirectCall): Promise<Call> {
    demand(scope.caller, `call:${given.tool.name}`);
    const call = { ...given, input: given.tool.coerce(given.input) };
    if (call.tool.effect !== "read" || call.sessionId !== undefined) return makeInLog(scope, call);
    const made = await readInRoom(() => this.#makeHere(scope, call));
    return made ?? makeInLog(scope, call, { needsApproval: true });
  }

  /** Marks calls as one batch, in which identical ones are distinct. A gap keeps its position. */
  batch(calls: (DirectCall | undefined)[]): void {
    const id = randomHex(16);
    const seen = new Map<string, number>();
    calls.forEach((call, position) => {
      if (!call) return;
      const same = canWait(call.tool) ? fingerprintOf(call.tool, call.tool.coerce(call.input)) : "";
      call.batch = { id, position, occurrence: seen.get(same) ?? 0 };
      seen.set(same, call.batch.occurrence + 1);
    });
  }

  /** Makes a read in the Worker, with no Durable Object. Gives nothing if it needs approval. */
  async #makeHere(scope: Scope, call: DirectCall): Promise<Call | undefined> {
    const { tool, input, batch, meta, connection: cancel, onProgress: progress } = call;
    const callId = `call_${randomHex(16)}`;
    const { traceId } = scope.trace;
    const startedAt = Date.now();
    // Reading `request.signal` costs CPU, so only a call that had to queue in its batch does.
    const hasQueued = batch !== undefined && batch.position >= this.#runtime.limits.concurrency;
    if (hasQueued && cancel?.signal.aborted) {
      return { callId, tool: tool.name, status: "error", error: CANCELLED, traceId };
    }
    const mcp = tool.definition.mcp ? call.mcp : undefined;
    const options = { tool, input, callId, meta, cancel, progress, mcp };
    const result = await runPipeline(newInvocation(this.#runtime, scope, options), input);
    if (result.status === "pending") return undefined;
    const made: Call = { callId, tool: tool.name, ...(result as Outcome), traceId };
    logCall(made, scope.caller.id, startedAt);
    return made;
  }

  async read({ caller, env }: Scope, callId: string): Promise<CallDetail> {
    const call = await askLog(env, locateCall(callId).log, "readCall", callId);
    demandVisible(caller, call);
    return withinSight(call, sightOf(caller, this.#runtime));
  }

  /** Approves, rejects or resolves a waiting call, and gives it as it then is. */
  async decide(
    { caller, env }: Scope,
    callId: string,
    decision: DecisionRequest,
  ): Promise<CallDetail> {
    const { log } = locateCall(callId);
    demandDecider(caller, await askLog(env, log, "whoseCall", callId));
    return askLog(env, log, "decide", { callId, decision, by: caller.id });
  }

  /** Oldest first. Each call is read from its log, so one that has just been decided is not shown. */
  async inbox(
    { caller, env }: Scope,
    statuses: readonly WaitingStatus[],
    page: PageRequest,
  ): Promise<Page<"calls", CallDetail>> {
    const { items, bytes, nextCursor } = await listWaiting(
      env,
      visibleCalls(caller),
      statuses,
      page,
    );
    using _room = await waitForRoom("results", bytes);
    const read = await Promise.all(
      Array.from(
        Map.groupBy(items, (callId) => locateCall(callId).log),
        ([log, callIds]) =>
          // One log that cannot be read must not hide all the others.
          askLog(env, log, "readWaiting", callIds).catch((error: unknown) => {
            logException(error, env, { callId: callIds[0] });
            return [];
          }),
      ),
    );
    const current = read.flat().filter((call) => statuses.includes(call.status as WaitingStatus));
    const byId = new Map(current.map((call) => [call.callId, call]));
    return { calls: items.flatMap((callId) => byId.get(callId) ?? []), nextCursor };
  }
}

/** What identical calls have in common. `input` has been coerced. */
function fingerprintOf({ name }: CatalogTool, input: unknown): string {
  return digestOf([name, input]);
}

function makeInLog(
  { caller, env, trace }: Scope,
  call: DirectCall,
  { needsApproval = false } = {},
): Promise<Call> {
  const { tool, input, idempotencyKey, batch, meta, onProgress } = call;
  const sessionId =
    call.sessionId === undefined ? undefined : checkId("The session ID", call.sessionId);
  const fingerprint = fingerprintOf(tool, input);
  const given =
    idempotencyKey === undefined
      ? undefined
      : digestOf([checkId("The idempotency key", idempotencyKey), batch?.position]);
  const log =
    sessionId === undefined
      ? callerLog(caller.id, given ?? fingerprint)
      : sessionLog(caller.id, sessionId);
  return askLog(env, log, "call", {
    origin: { log, owner: caller, sessionId, trace, meta },
    call: { tool: tool.name, digest: tool.digest(), input },
    isRead: tool.effect === "read",
    needsApproval,
    fingerprint,
    key: `key:${given ?? randomHex(16)}`,
    isKeyed: given !== undefined,
    requestId: batch?.id ?? randomHex(16),
    occurrence: batch?.occurrence ?? 0,
    onProgress: onProgress && (async (update) => onProgress(update)),
  });
}
