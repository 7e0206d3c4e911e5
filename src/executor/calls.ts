import { waitUntil } from "cloudflare:workers";
import type { ServerContext } from "@modelcontextprotocol/server";
import { ApiError } from "../api/errors.ts";
import { checkId } from "../api/names.ts";
import type { PageRequest } from "../api/paging.ts";
import { RETRY_KEY_PREFIX } from "../api/repeats.ts";
import type {
  Call,
  CallDetail,
  JsonObject,
  Page,
  Progress,
  TranscriptMessage,
} from "../api/types.ts";
import { isWaitingStatus, type WaitingStatus, waitsForOwner } from "../api/waiting.ts";
import { may } from "../auth/grants.ts";
import { inReach } from "../auth/tenants.ts";
import { trustOf } from "../auth/trust.ts";
import type { DecisionRequest } from "../calls/decide.ts";
import { type CallRuntime, type Invocation, newInvocation } from "../calls/invocation.ts";
import type { Outcome } from "../calls/outcome.ts";
import { runPipeline, validate } from "../calls/pipeline.ts";
import { fingerprintOf } from "../calls/repeats.ts";
import type { CallSpec } from "../calls/state.ts";
import { CANCELLED, type Cancellable } from "../calls/user-code.ts";
import { type CatalogTool, canWait } from "../catalog/compile-tool.ts";
import type { Scope } from "../catalog/context.ts";
import { passes } from "../directory/inbox.ts";
import { listWaiting } from "../directory/lists.ts";
import { callerLog, JOB_BY_KEY, locateCall, newCallId, sessionLog } from "../objects/addresses.ts";
import { readInRoom } from "../room/reads.ts";
import { waitForRoom } from "../room/room.ts";
import { withinSight } from "../runs/shown.ts";
import { askLog } from "../sessions/object.ts";
import type { CallRequest } from "../sessions/operations/calls.ts";
import { logCall, logException } from "../telemetry/log.ts";
import { digestOf, randomHex } from "../util/hash.ts";
import { demand, demandDecider, demandVisible, sightOf, visibleCalls } from "./access.ts";
import { awaitAgent } from "./await-agent.ts";
import { renewTrust } from "./callers/trust.ts";

/** Listening for a cancel costs a request, which a quicker write is spared. */
const LISTEN_AFTER_MS = 250;

/** A call that a caller makes itself, not through an agent. */
export interface DirectCall {
  tool: CatalogTool;
  input: unknown;
  /** These two are as they arrived, and are checked here. */
  idempotencyKey?: unknown;
  sessionId?: unknown;
  /** Set by `Calls.batch`. */
  batch?: { id: string; position: number; answered: Promise<void> };
  meta?: JsonObject;
  /** The caller's connection. Its closing cancels only a read that runs outside a log. */
  connection?: Cancellable;
  /** The ID by which the caller can say, in another request, that it has given up. */
  requestId?: unknown;
  onProgress?(update: Progress): void;
  mcp?: ServerContext;
  /** After this long, a logged call is given as it is: `running`. */
  patienceMs?: number;
  /** How long to wait for the agent that the tool runs, while that waits for nothing itself. */
  agentPatienceMs?: number;
  /** Even a read is made in a log, so that it can be read later. */
  isLogged?: boolean;
  /** The output is only passed on, so a read's may come as `Unparsed`, which saves a copy of it. */
  takesUnparsed?: boolean;
}

export class Calls {
  readonly #runtime: CallRuntime;

  constructor(runtime: CallRuntime) {
    this.#runtime = runtime;
  }

  /**
   * Resolves when the call has ended or waits. A repeat of an open call gives that call. Throws an
   * `ApiError` if there is no call to give: no grant, a reused key, `in_progress` or `already_made`.
   */
  async make(scope: Scope, given: DirectCall): Promise<Call> {
    demand(scope.caller, `call:${given.tool.name}`);
    const call = { ...given, input: given.tool.coerce(given.input) };
    const { effect, definition } = call.tool;
    const isPlainRead =
      effect === "read" && call.sessionId === undefined && !definition.deferred && !call.isLogged;
    if (isPlainRead && !canWait(call.tool))
      return (await readInRoom(() => this.#makeHere(scope, call, unloggedId()))) as Call;

    const request = requestOf(scope, call);
    if (isPlainRead) {
      // Its hooks are shown the ID that it will keep if it must wait and moves to a log.
      const callId = newCallId(request.origin.log, JOB_BY_KEY);
      const made = await readInRoom(() => this.#makeHere(scope, call, callId));
      if ("callId" in made) return made;
      Object.assign(request.call, { callId, ...made });
    }
    const refused = isPlainRead ? undefined : await this.#refuseInvalid(scope, call, request);
    return this.orFirstCall(scope, refused ?? (await makeInLog(scope, call, request)));
  }

  /**
   * Marks calls as one batch, in which identical ones are distinct. A gap keeps its position. Until
   * the result is disposed of, their caller counts as having heard none of them.
   */
  batch(calls: (DirectCall | undefined)[]): Disposable {
    // A batch that is sent again with its key is the same batch.
    const key = calls.find(Boolean)?.idempotencyKey;
    const id = key === undefined ? randomHex(16) : digestOf(key);
    const { promise: answered, resolve } = Promise.withResolvers<void>();
    calls.forEach((call, position) => {
      if (call) call.batch = { id, position, answered };
    });
    return { [Symbol.dispose]: resolve };
  }

  /** Makes a read in the Worker, with no Durable Object. If it must wait, gives what its log should know. */
  async #makeHere(
    scope: Scope,
    call: DirectCall,
    callId: string,
  ): Promise<Call | Pick<CallSpec, "needsApproval">> {
    const { tool, input, batch, meta, connection: cancel, onProgress: progress } = call;
    const startedAt = Date.now();
    // Reading `request.signal` costs CPU, so only a call that had to queue in its batch does.
    const hasQueued = batch !== undefined && batch.position >= this.#runtime.limits.concurrency;
    const mcp = tool.definition.mcp ? call.mcp : undefined;
    const invocation = newInvocation(this.#runtime, scope, {
      tool,
      input,
      callId,
      meta,
      cancel,
      progress,
      mcp,
      takesUnparsed: call.takesUnparsed,
    });
    const result =
      hasQueued && cancel?.signal.aborted
        ? ({ status: "refused", error: CANCELLED } as const)
        : await runPipeline(invocation, input);
    if (result.status === "pending") return { needsApproval: result.approval };
    if (result.status === "input_required") return {};
    const outcome = result.status === "refused" ? { ...result, status: "error" } : result;
    return unlogged(invocation, outcome as Outcome, startedAt);
  }

  /** An invalid input is answered from here, so that nothing of it is stored. */
  async #refuseInvalid(
    scope: Scope,
    { tool, input }: DirectCall,
    request: CallRequest,
  ): Promise<Call | undefined> {
    const startedAt = Date.now();
    const invocation = newInvocation(this.#runtime, scope, { tool, input, callId: unloggedId() });
    const { refusal } = await validate(invocation, input);
    if (!refusal) return undefined;
    // It may have been valid when its key was first used, before a deploy.
    const { origin, key, fingerprint } = request;
    const asked = { key, fingerprint, request: request.request };
    const earlier = origin.key && (await askLog(scope.env, origin.log, "callWithKey", asked));
    return earlier || unlogged(invocation, { status: "error", error: refusal }, startedAt);
  }

  /** What a direct caller gets in place of a call that was stopped as a repeat. */
  async orFirstCall(scope: Scope, call: Call): Promise<Call> {
    const { code = "", message = "", callId } = call.error ?? {};
    if (call.status !== "error" || callId === undefined) return call;
    if (code === "in_progress") throw new ApiError(code, message, { callId });
    const first = withoutDetail(await this.read(scope, callId));
    if (code === "already_made") throw new ApiError(code, message, { callId, call: first });
    return first;
  }

  /** The caller no longer waits for the request with this ID. A change that it began goes on. */
  giveUp({ caller, env }: Scope, requestId: unknown): Promise<void> {
    const name = digestOf(requestId ?? null);
    return askLog(env, callerLog(caller.id, name), "cancel", name);
  }

  async read(scope: Scope, callId: string): Promise<CallDetail> {
    const { caller, env } = scope;
    const { log } = locateCall(callId);
    const call = await askLog(env, log, "readCall", callId);
    demandVisible(scope, call);
    if (call.owner === caller.id && call.runId) await renewTrust(scope, log);
    return withinSight(call, sightOf(caller, this.#runtime));
  }

  /** Like `read`, but first waits up to `ms` for an agent that the call runs, while that is at work. */
  async readAfterAgent(scope: Scope, callId: string, ms: number): Promise<CallDetail> {
    const call = await this.read(scope, callId);
    const isSame = (await awaitAgent(scope.env, call, ms)) === call;
    return isSame ? call : this.read(scope, callId);
  }

  /** Approves, rejects, answers, cancels or resolves a call, and gives it as it then is. */
  async decide(scope: Scope, callId: string, decision: DecisionRequest): Promise<CallDetail> {
    const { caller, env } = scope;
    const { log } = locateCall(callId);
    const whose = await askLog(env, log, "whoseCall", callId);
    demandDecider(scope, whose, decision.action);
    if (whose.owner === caller.id) await renewTrust(scope, log);
    const call = await askLog(env, log, "decide", { callId, decision, by: caller });
    return withinSight(call, sightOf(caller, this.#runtime));
  }

  /**
   * What a call is held up by: itself, or for an agent's tool, the calls that wait in the runs under
   * it. Of those, the caller is given the ones that it can see, or that wait for it.
   */
  async waitingUnder(scope: Scope, call: CallDetail): Promise<CallDetail[]> {
    const { caller, env } = scope;
    if (!call.child) return isWaitingStatus(call.status) ? [call] : [];
    if (call.status === "ok" || call.status === "error") return [];
    const calls = await askLog(env, locateCall(call.callId).log, "waitingUnder", call.callId);
    const filter = visibleCalls(scope);
    return calls.filter(
      (one) => passes(filter, one) || (one.owner === caller.id && waitsForOwner(one)),
    );
  }

  /** What was said in the run of a call that waits for a decision. */
  async messages(
    scope: Scope,
    callId: string,
    page: PageRequest,
  ): Promise<Page<"messages", TranscriptMessage>> {
    const { caller: reader, env } = scope;
    const { log } = locateCall(callId);
    const call = await askLog(env, log, "whoseCall", callId);
    if (call.owner === reader.id || may(reader, "audit")) demandVisible(scope, call);
    else demandDecider(scope, call, "approve");
    return askLog(env, log, "callMessages", { callId, reader, page });
  }

  /** Stops a call that waits, or a direct one that runs. A change that has begun is then `unknown`. */
  cancel(scope: Scope, callId: string): Promise<CallDetail> {
    return this.decide(scope, callId, { action: "cancel" });
  }

  /** Oldest first. Each call is read from its log, so one that has just been decided is not shown. */
  async inbox(
    scope: Scope,
    statuses: readonly WaitingStatus[],
    page: PageRequest,
    tenant?: string,
  ): Promise<Page<"calls", CallDetail>> {
    const { env } = scope;
    const filter = visibleCalls(scope, tenant);
    const { items, bytes, nextCursor } = await listWaiting(env, filter, statuses, page);
    using _room = await waitForRoom("results", bytes);
    const read = await Promise.all(
      Array.from(
        Map.groupBy(items, (callId) => locateCall(callId).log),
        ([log, callIds]) =>
          // One log that cannot be read must not hide all the others.
          askLog(env, log, "readWaiting", { callIds, reader: scope.caller }).catch(
            (error: unknown) => {
              logException(error, env, { callId: callIds[0] });
              return [];
            },
          ),
      ),
    );
    const current = read
      .flat()
      .filter(
        (call) => statuses.includes(call.status as WaitingStatus) && inReach(filter.reach, call),
      );
    const byId = new Map(current.map((call) => [call.callId, call]));
    return { calls: items.flatMap((callId) => byId.get(callId) ?? []), nextCursor };
  }
}

function unloggedId(): string {
  return `call_${randomHex(16)}`;
}

function unlogged({ ctx }: Invocation, outcome: Outcome, startedAt: number): Call {
  const call = { callId: ctx.callId, tool: ctx.tool, ...outcome, traceId: ctx.traceId };
  logCall(call, ctx.caller.id, startedAt);
  return call;
}

function withoutDetail(detail: CallDetail): Call {
  const {
    input,
    owner,
    tenant,
    createdAt,
    updatedAt,
    expiresAt,
    decision,
    decisions,
    evidence,
    ...call
  } = detail;
  return call;
}

function requestOf({ caller, trace, apiUrl }: Scope, call: DirectCall): CallRequest {
  const { tool, input, batch, meta, onProgress, patienceMs } = call;
  const sessionId =
    call.sessionId === undefined ? undefined : checkId("The session ID", call.sessionId);
  const given =
    call.idempotencyKey === undefined
      ? undefined
      : checkId("The idempotency key", call.idempotencyKey);
  const keyDigest = given && digestOf([given, batch?.position]);
  const fingerprint = fingerprintOf(tool.name, input);
  const log =
    sessionId === undefined
      ? callerLog(caller.id, keyDigest ?? fingerprint)
      : sessionLog(caller.id, sessionId);
  const key =
    given === undefined ? undefined : given.startsWith(RETRY_KEY_PREFIX) ? "retries" : "chosen";
  const request = randomHex(16);
  return {
    origin: {
      log,
      owner: caller,
      sessionId,
      key,
      batch: batch?.id,
      position: batch?.position,
      trace,
      apiUrl: apiUrl?.(),
      trustedUntil: trustOf(caller)?.until,
      meta,
    },
    call: { tool: tool.name, digest: tool.digest(), input },
    fingerprint,
    key: `key:${keyDigest ?? request}`,
    request,
    patienceMs,
    onProgress: onProgress && (async (update) => onProgress(update)),
  };
}

/** The log is told if the caller of a `write` goes, since it may then send the same again. */
function makeInLog({ caller, env }: Scope, call: DirectCall, request: CallRequest): Promise<Call> {
  const { tool, connection, requestId, batch, agentPatienceMs } = call;
  const { origin, key } = request;
  let answer = askLog(env, origin.log, "call", request);
  if (agentPatienceMs) answer = answer.then((made) => awaitAgent(env, made, agentPatienceMs));
  if (!connection || tool.effect !== "write" || origin.key === "chosen") return answer;

  const tell = (): Promise<boolean> =>
    askLog(env, origin.log, "callerLeft", { key, request: request.request });
  // This news can overtake the call itself.
  const onLeft = (): void =>
    waitUntil(
      tell()
        .then((isKnown) => isKnown || answer.then(tell))
        .catch(() => {}),
    );

  function listenForCancel(): void {
    const name = digestOf(requestId);
    const answered = async (): Promise<void> => void (await Promise.allSettled([answer]));
    askLog(env, callerLog(caller.id, name), "awaitCancel", { name, answered }).then(
      (isCancelled) => isCancelled && onLeft(),
      () => {},
    );
  }

  const { signal } = connection;
  if (signal.aborted) onLeft();
  signal.addEventListener("abort", onLeft);
  const timer = requestId === undefined ? undefined : setTimeout(listenForCancel, LISTEN_AFTER_MS);
  const stopListening = (): void => {
    signal.removeEventListener("abort", onLeft);
    clearTimeout(timer);
  };
  (batch?.answered ?? answer).then(stopListening, stopListening);
  return answer;
}
