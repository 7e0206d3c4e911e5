import type { Call, CallDetail, Effect, Failure, JsonObject, Run } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Env } from "../util/env.ts";
import { FUNCTION, type Names, type OptionNames } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import type { ToolContext } from "./context.ts";

export interface PlannedCall {
  tool: string;
  effect: Effect;
  /** Validated, as `run` gets it. */
  input: unknown;
}

interface Succeeded extends Pick<Call, "outputType" | "outputError"> {
  status: "ok";
  /** Plain JSON. For `content()` it is `{ content, metadata }`, and a copy of that stays content. */
  output: unknown;
}

export type FinishedCall = PlannedCall & (Succeeded | { status: "error"; error: Failure });

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
type Optional<Answer> = Awaitable<Answer | undefined | void>;

/** Before hooks run from the worker's to the agent's to the service's; after hooks in reverse. */
export interface Hooks {
  /** Return `{ block: reason }` to stop the call. Throwing stops it too. */
  beforeToolCall?(call: PlannedCall, ctx: ToolContext): Optional<{ block: string }>;
  /**
   * Return `{ output }` or `{ error }` to replace the result; only the replacement is stored or
   * sent. Throwing withholds the result.
   */
  afterToolCall?(
    call: FinishedCall,
    ctx: ToolContext,
  ): Optional<{ output: unknown } | { error: string }>;
}

/** What `onEvent` is told. The call or run is as it was at that moment. */
export type WorkerEvent = {
  /** The same each time that this event is sent. */
  id: string;
  at: string;
  owner: string;
  tenant?: string;
} & (
  | { type: "call.waiting" | "call.decided" | "call.ended"; call: CallDetail }
  | { type: "run.ended"; run: Run }
);

export interface WorkerHooks extends Hooks {
  /** Fires at least once whenever a call begins to wait. If it throws, it is tried later. */
  onWaiting?(call: CallDetail, env: Env): Awaitable<unknown>;
  /**
   * Return `true` to let `approver`, who has the grant, decide on the call and see it in the inbox.
   * The input is validated, as `run` gets it. Throwing refuses.
   */
  mayDecide?(
    call: CallDetail & { ownerAttributes?: JsonObject },
    approver: Caller,
    env: Env,
  ): Awaitable<boolean>;
  /** Fires at least once for each event of a logged call or a run. If it throws, it is tried later. */
  onEvent?(event: WorkerEvent, env: Env): Awaitable<unknown>;
}

const AROUND_CALLS: OptionNames<Hooks> = { beforeToolCall: FUNCTION, afterToolCall: FUNCTION };

const WORKER_ONLY = "it is a hook of the Worker alone";

/** The hooks of an agent or a service. */
export const HOOKS: Names = {
  ...AROUND_CALLS,
  onWaiting: WORKER_ONLY,
  onEvent: WORKER_ONLY,
  mayDecide: WORKER_ONLY,
};

export const WORKER_HOOKS: OptionNames<WorkerHooks> = {
  ...AROUND_CALLS,
  onWaiting: FUNCTION,
  mayDecide: FUNCTION,
  onEvent: FUNCTION,
};
