import { ApiError } from "../api/errors.ts";
import { checkId } from "../api/names.ts";
import type { PageRequest } from "../api/paging.ts";
import { sessionIdOfRun } from "../api/repeats.ts";
import type { Message, Page, Run, RunRequest, RunTrace } from "../api/types.ts";
import { isWaitingStatus } from "../api/waiting.ts";
import { trustOf } from "../auth/trust.ts";
import type { CatalogAgent } from "../catalog/agent.ts";
import { toolsToInstruct } from "../catalog/ask-user.ts";
import type { Scope } from "../catalog/context.ts";
import { callerLog } from "../objects/addresses.ts";
import type { Recap } from "../runs/recap.ts";
import type { Runtime } from "../sessions/jobs/shared.ts";
import { askLog } from "../sessions/object.ts";
import type { UnheardNote } from "../sessions/operations/unheard.ts";
import { randomHex } from "../util/hash.ts";
import { pause } from "../util/time.ts";
import { actionsFor, demand, demandTurns, sightOf } from "./access.ts";
import { logOfSession, ownSessionLog, type SessionAddress } from "./sessions.ts";

const CHILDREN_PATIENCE_MS = 10 * 60 * 1000;

export interface NewRun extends Omit<RunRequest, "mode"> {
  /** Left out, the run gets a new session, whose ID follows from `runId` if that is given. */
  sessionId?: string;
  /** Text messages that come before the input. */
  history?: Message[];
  /** Added to the agent's instructions. They rank no higher than the input, so need no grant. */
  extraInstructions?: string;
  /** The agent answers with none of its tools. */
  withoutTools?: boolean;
  /** The model's reasoning is among the run's events. */
  showsReasoning?: boolean;
}

export interface RunAddress extends SessionAddress {
  runId: string;
}

/** The three ways to start a run. Repeating a `runId` in any of them gives the run that has it. */
export interface RunStarter extends RunAddress {
  background(): Promise<Run>;
  /** Resolves when the run ends or waits. */
  wait(): Promise<Run>;
  /** Its events after number `after`, as SSE. */
  stream(after?: number): Promise<ReadableStream<Uint8Array>>;
}

export class Runs {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Throws unless the caller may run an agent of this name, whether or not there is one. */
  findAgent({ caller }: Scope, name: string): CatalogAgent | undefined {
    demand(caller, `run:${name}`);
    return this.#runtime.catalog.servedAgents.get(name);
  }

  /** Throws unless there is such an agent, and the caller may run it so. */
  demandMayRun(scope: Scope, run: Pick<NewRun, "agent" | "instructions" | "maxTurns">): void {
    const { caller } = scope;
    const agent = this.findAgent(scope, run.agent);
    if (!agent) throw new ApiError("not_found", `There is no agent named "${run.agent}".`);
    // Whoever writes the instructions can make the agent use any of its tools in any way.
    const tools = run.instructions === undefined ? [] : toolsToInstruct(agent);
    for (const action of actionsFor({ tools })) demand(caller, action);
    demandTurns(caller, run.maxTurns, agent.definition.maxTurns ?? this.#runtime.limits.maxTurns);
  }

  /** Checks the request and the caller's grants. Nothing is stored until the run is started. */
  prepare(scope: Scope, run: NewRun): RunStarter {
    const { caller, env, trace } = scope;
    const { context, meta, sessionId: givenSessionId, runId: givenRunId, ...work } = run;
    this.demandMayRun(scope, run);

    const runId = checkId("runId", givenRunId ?? `run_${randomHex(12)}`);
    const sessionId = givenSessionId ?? sessionIdOfRun(runId);
    const log = ownSessionLog(scope, sessionId);
    const origin = {
      log,
      owner: caller,
      sessionId,
      runId,
      trace,
      apiUrl: scope.apiUrl?.(),
      trustedUntil: trustOf(caller)?.until,
      context,
      meta,
    };
    const request = { ...work, origin };
    const admitted = (): Promise<string> => this.#admit(scope, log, runId).then(() => log);
    return {
      sessionId,
      runId,
      background: () => askLog(env, admitted(), "startRun", request),
      wait: () => askLog(env, admitted(), "awaitRun", request),
      stream: (after = 0) =>
        askLog(env, admitted(), "streamRun", {
          ...request,
          after,
          sight: sightOf(caller, this.#runtime),
        }),
    };
  }

  /** Rejects if a budget is spent, unless the request repeats a run that has been started. */
  async #admit({ caller, env }: Scope, log: string, runId: string): Promise<void> {
    await this.#runtime.budgets
      ?.admit(caller, env)
      .catch((refusal: unknown) =>
        askLog(env, log, "readRun", runId).catch(() => Promise.reject(refusal)),
      );
  }

  /** The ID of a recent run, begun by a request with this digest, whose answer the caller missed. */
  findUnheard({ caller, env }: Scope, digest: string): Promise<string | undefined> {
    return askLog(env, callerLog(caller.id, digest), "findUnheard", digest);
  }

  noteUnheard({ caller, env }: Scope, note: UnheardNote): Promise<void> {
    return askLog(env, callerLog(caller.id, note.digest), "noteUnheard", note);
  }

  read(scope: Scope, run: RunAddress): Promise<Run> {
    return askLog(scope.env, logOfSession(scope, run, "read"), "readRun", runIdOf(run));
  }

  trace(scope: Scope, run: RunAddress): Promise<RunTrace> {
    return askLog(scope.env, logOfSession(scope, run, "read"), "readTrace", runIdOf(run));
  }

  /** The run's events after number `after`, as SSE, until it ends or waits. */
  events(scope: Scope, run: RunAddress, after: number): Promise<ReadableStream<Uint8Array>> {
    const query = { runId: runIdOf(run), after, sight: sightOf(scope.caller, this.#runtime) };
    return askLog(scope.env, logOfSession(scope, run, "read"), "runEvents", query);
  }

  /**
   * For a client that cannot come back later. Waits while nothing but the work of child runs holds
   * up a waiting run, and says whether the run has then moved on.
   */
  async outwaitChildren(scope: Scope, run: Run): Promise<boolean> {
    const giveUpAt = Date.now() + CHILDREN_PATIENCE_MS;
    for (let looks = 1; run.status === "waiting" && Date.now() < giveUpAt; looks++) {
      const log = logOfSession(scope, run, "read");
      const held = run.waitingOn.map((callId) => askLog(scope.env, log, "waitingUnder", callId));
      const isHeld = (await Promise.all(held)).flat().some(({ status }) => isWaitingStatus(status));
      if (isHeld) return false;
      await pause(Math.min(25 * 1.5 ** looks, 2000));
      const { status, waitingOn } = await this.read(scope, run);
      if (status !== "waiting" || `${waitingOn}` !== `${run.waitingOn}`) return true;
    }
    return false;
  }

  /** The caller's own conversation, newest run first. */
  recap(scope: Scope, sessionId: string, page: PageRequest): Promise<Page<"runs", Recap>> {
    const sight = sightOf(scope.caller, this.#runtime);
    return askLog(scope.env, ownSessionLog(scope, sessionId), "recap", { ...page, sight });
  }

  /**
   * Takes the latest run out of its conversation, for another to take its place. Throws `conflict`
   * if it has made a change, and changes nothing if a spent budget would refuse that other.
   */
  async retract(scope: Scope, run: RunAddress): Promise<void> {
    await this.#runtime.budgets?.admit(scope.caller, scope.env);
    return askLog(scope.env, logOfSession(scope, run, "change"), "retract", runIdOf(run));
  }

  cancel(scope: Scope, run: RunAddress): Promise<Run> {
    return askLog(scope.env, logOfSession(scope, run, "change"), "cancelRun", runIdOf(run));
  }
}

function runIdOf({ runId }: RunAddress): string {
  return checkId("runId", runId);
}
