import type { InputRequiredResult, ToolAnnotations } from "@modelcontextprotocol/server";
import type * as z from "zod";
import type { Effect, Failure, InputRequest, Json, JsonObject } from "../api/types.ts";
import type { Schema } from "../schema/compile.ts";
import type { OptionNames } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import type { Connection } from "./connection.ts";
import type { Content } from "./content.ts";
import type { ToolContext } from "./context.ts";
import { DEFERRED_OPTIONS, type Deferred, type Later } from "./deferred.ts";
import type { Resource } from "./entries/resource.ts";
import { METADATA_OPTIONS, type Metadata } from "./metadata.ts";

export type InputOf<S> = S extends z.core.$ZodType ? z.output<S> : JsonObject;
type OutputOf<S> = S extends z.core.$ZodType ? z.input<S> | Content<z.input<S>> : unknown;

export type Reconciliation<Output = unknown> =
  | { status: "done"; output: Output }
  /** It did not happen, and an attempt that is still on its way no longer can. */
  | { status: "never"; reason?: string }
  | { status: "unsure" };

/** Who must agree to a call: `true` is someone other than its owner. */
export type Approval = boolean | "owner";

// biome-ignore lint/suspicious/noExplicitAny: `deferred` may stand before the `run` that tells its type
type AnyState = any;

export interface Tool<
  Input extends Schema | undefined = Schema | undefined,
  Output extends Schema | undefined = Schema | undefined,
  Result = unknown,
  State = AnyState,
> extends Metadata<ToolAnnotations> {
  description: string;
  /** A zod schema or a JSON Schema. Left out, the tool takes any JSON object. */
  input?: Input;
  output?: Output;
  /** More words by which a search finds it. */
  tags?: readonly string[];
  /** The output in prose. */
  returns?: string;
  /**
   * What may follow an attempt that gave no answer. A `read` is retried. An `idempotent` change is
   * retried with the same `callId`. A `write` is never run again.
   */
  effect: Effect;
  /** Whether a person must agree to the call, and who. A rule that throws blocks it. */
  approval?: Approval | Bivariant<[input: InputOf<Input>, ctx: ToolContext], Awaitable<Approval>>;
  /** Lets `run` return `later(state)`, and says how the result then comes. */
  deferred?: Deferred<State, OutputOf<Output>>;
  /** For Toolpost's own tools: it may throw `InputNeeded`. */
  asksOwner?: boolean;
  /** For Toolpost's own tools: the agent that does the work. */
  agent?: { name: string };
  /** What makes two calls the same change, in place of the whole input: `({ orderId }) => orderId`. */
  repeatKey?(input: InputOf<Input>, ctx: ToolContext): Awaitable<unknown>;
  /** Milliseconds for one attempt. */
  timeout?: number;
  /** For a `read` or an `idempotent` change. `attempts` counts the first one. */
  retry?: { attempts?: number; delayMs?: number };
  /** Hand this `read` the MCP request context, so that it can ask the client for input. */
  mcp?: boolean;
  /** Its MCP App: a `ui://` resource, or the URI of one in its service. Whoever may call it may read that. */
  ui?: Resource | string;
  /** Over MCP, a client without the tasks extension is refused. */
  task?: "required";
  /** The credential that `ctx.token` is the caller's token for. By default its service's; `false` for none. */
  connection?: Connection | false;
  /** What stands behind the tool, such as a remote server. A change stops waiting calls. */
  identity?: Json;
  /** Throw a `ToolError` when the call definitely failed. Any other exception leaves that open. */
  run(input: InputOf<Input>, ctx: ToolContext): Awaitable<Result | Later<State>>;
  /** Finds out whether the `unknown` call `ctx.callId` happened. Throwing counts as unsure. */
  reconcile?(input: InputOf<Input>, ctx: ToolContext): Awaitable<Reconciliation<OutputOf<Output>>>;
}

export const TOOL_OPTIONS: OptionNames<Tool> = {
  description: true,
  input: true,
  output: true,
  returns: true,
  tags: true,
  effect: true,
  approval: true,
  asksOwner: true,
  agent: true,
  deferred: DEFERRED_OPTIONS,
  timeout: true,
  retry: { attempts: true, delayMs: true },
  mcp: true,
  ui: true,
  task: true,
  ...METADATA_OPTIONS,
  annotations: {
    title: true,
    readOnlyHint: true,
    idempotentHint: true,
    destructiveHint: true,
    openWorldHint: true,
  },
  connection: true,
  identity: true,
  run: true,
  reconcile: true,
  repeatKey: true,
};

/** A function type that compares like a method, so that any tool is a `Tool`. */
type Bivariant<Args extends unknown[], Result> = { method(...args: Args): Result }["method"];

/**
 * Defines a tool, and types its arguments and result from its schemas.
 *
 * @example
 * tool({
 *   description: "Add two numbers.",
 *   input: z.object({ a: z.number(), b: z.number() }),
 *   effect: "read",
 *   run: ({ a, b }) => a + b,
 * })
 */
export function tool<
  Input extends Schema | undefined = undefined,
  Output extends Schema | undefined = undefined,
  Result extends OutputOf<Output> | InputRequiredResult = OutputOf<Output>,
  State = AnyState,
>(definition: Tool<Input, Output, Result, State>): Tool<Input, Output, Result, State> {
  return definition;
}

/**
 * "This definitely failed, and changed nothing." The message reaches the caller and the model.
 *
 * @example throw new ToolError("No such order.", { code: "not_found" })
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly code: string;

  constructor(message: string, options: { code?: string; cause?: unknown } = {}) {
    super(message, options);
    this.code = options.code ?? "tool_error";
  }
}

/** A `ToolError` that Toolpost throws itself, so its code keeps its meaning and its HTTP status. */
export class LibraryError extends ToolError {}

/**
 * "Nothing has happened, and the owner must act first." From a before hook or from `run`, it makes
 * the call `input_required`. Anywhere else it is a `ToolError`.
 */
export class InputNeeded extends LibraryError {
  readonly request: InputRequest;

  constructor(request: InputRequest) {
    super("The call needs something from its owner first.", { code: "input_required" });
    this.request = request;
  }
}

/** The code had no token that works. That says nothing about work which had begun before. */
export class NoToken extends LibraryError {
  constructor({ code, message }: Failure) {
    super(message, { code });
  }
}

/**
 * "The service refused `ctx.token`, and nothing was changed." The token is renewed and the code runs
 * again, or else the call waits for its caller to connect. `scopes` are those that the token lacks.
 *
 * @example if (response.status === 401) throw new TokenRefused();
 */
export class TokenRefused extends NoToken {
  readonly scopes: readonly string[] | undefined;

  constructor({ scopes }: { scopes?: readonly string[] } = {}) {
    super({ code: "token_refused", message: "The service refused the token." });
    this.scopes = scopes;
  }
}
