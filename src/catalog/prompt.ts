import type { InputRequiredResult, PromptMessage } from "@modelcontextprotocol/server";
import type { Schema } from "../schema/compile.ts";
import type { Awaitable } from "../util/time.ts";
import type { InputOf, ToolContext } from "./tool.ts";

export type { PromptMessage };

/** What a prompt, a resource or a completion is given. `mcp` is there when it is read over MCP. */
export type ReadContext = Pick<
  ToolContext,
  "env" | "caller" | "traceId" | "traceparent" | "meta" | "signal" | "mcp"
>;

/** Values to offer while a person types an argument: a list, or a function of the text so far. */
export type Completer =
  | readonly string[]
  | ((
      typed: string,
      ctx: ReadContext & { arguments: Record<string, string> },
    ) => Awaitable<readonly string[]>);

export interface Prompt<Input extends Schema | undefined = Schema | undefined> {
  description: string;
  /** An object schema whose fields are the arguments. Left out, the prompt takes none. */
  input?: Input;
  /** By argument. An enum is completed without this. */
  complete?: Record<string, Completer>;
  /** Milliseconds. By default, the limit for a tool. */
  timeout?: number;
  /** A string is one message from the user. Only a `ToolError`'s text reaches the caller. */
  get(
    input: InputOf<Input>,
    ctx: ReadContext,
  ): Awaitable<string | PromptMessage[] | InputRequiredResult>;
}

/**
 * Defines a prompt for a service's `prompts`, and types its arguments from its schema.
 *
 * @example
 * prompt({
 *   description: "Draft an apology.",
 *   input: z.object({ orderId: z.string() }),
 *   get: ({ orderId }) => `Apologise for the delay of order ${orderId}.`,
 * })
 */
export function prompt<Input extends Schema | undefined = undefined>(
  definition: Prompt<Input>,
): Prompt<Input> {
  return definition;
}
