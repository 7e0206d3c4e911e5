import type { JsonObject, JsonSchema } from "../../api/types.ts";
import type { Connection } from "../../catalog/connection.ts";
import type { Content } from "../../catalog/content.ts";
import type { RunContext, ToolContext } from "../../catalog/context.ts";
import type { Hooks } from "../../catalog/hooks.ts";
import { type Service, service } from "../../catalog/service.ts";
import type { Tool } from "../../catalog/tool.ts";
import { remoteSchema } from "../../schema/json-schema.ts";
import { isObject } from "../../util/json.ts";
import { checkOptions, type OptionNames } from "../../util/options.ts";
import type { Awaitable } from "../../util/time.ts";
import { type Purpose, purposeOf } from "../attempt.ts";
import { LOCK_VERSION } from "../lock.ts";
import {
  IN_LOCK,
  LOCKED_TOOL_OPTIONS,
  type LockedToolOptions,
  type NameIn,
  problemOfTools,
} from "../tool-options.ts";
import type { Link } from "./link.ts";
import type { Lock, LockedTool } from "./lock.ts";
import { metaFor } from "./meta.ts";
import { instructionsFrom, type PromptArguments, promptOf } from "./prompts.ts";

const RECHECK_MS = 60_000;
/** Reaching the server fails before the call's own timeout, which would leave a write `unknown`. */
const SHARE_FOR_REACHING = 0.8;

export type RemoteToolOptions<ToolName extends string = string> = LockedToolOptions<
  ToolName,
  Content
>;

export interface RemoteDefinition<L extends Lock = Lock> {
  /** The imported lock file, which has the server's URL, headers and contracts. */
  lock: L;
  description?: string;
  /** A tool that is not named here is a `write` that needs no approval. */
  tools?: { [Name in keyof L["tools"]]?: RemoteToolOptions<NameIn<L["tools"]>> };
  hooks?: Hooks;
  /** Each request carries its caller's token for this, as a bearer token. */
  connection?: Connection;
  /** The keys of an MCP host's `_meta` that this server is sent. By default it gets none. */
  forwardMeta?: readonly string[];
  /** Adds to each tool call's `_meta`, and wins over the caller's keys. */
  meta?(ctx: ToolContext): Awaitable<JsonObject>;
  /** How long one comparison of the server with the lock holds. The default is a minute. */
  recheckMs?: number;
}

const OPTIONS: OptionNames<RemoteDefinition> = {
  lock: true,
  description: true,
  tools: true,
  hooks: true,
  connection: true,
  forwardMeta: true,
  meta: true,
  recheckMs: true,
};

export interface RemoteService<Name extends string = string, L extends Lock = Lock>
  extends Service<Name, Record<NameIn<L["tools"]>, Tool>> {
  /**
   * One of the server's prompts as an agent's `instructions`.
   *
   * @example agent("analyst", { instructions: library.instructions("brief"), model, tools })
   */
  instructions(
    prompt: NameIn<L["prompts"]>,
    args?: PromptArguments,
  ): (ctx: RunContext) => Promise<string>;
}

/**
 * A remote MCP server as a service. Its tools come from the lock that `toolpost add` wrote, and
 * the server is not contacted until one of them is called.
 *
 * @example export const library = remote("library", { lock, tools: { search: { effect: "read" } } })
 */
export function remote<Name extends string, L extends Lock>(
  name: Name,
  definition: RemoteDefinition<L>,
): RemoteService<Name, L> {
  checkOptions(`remote service "${name}"`, definition, { ...OPTIONS, ...IN_LOCK });
  const {
    lock,
    tools = {},
    meta,
    forwardMeta = [],
    recheckMs = RECHECK_MS,
    ...rest
  } = definition as RemoteDefinition;
  const problem = problemOf(lock, tools) ?? problemOfKeys(forwardMeta);
  if (problem) throw new Error(`Toolpost: remote service "${name}" cannot work: ${problem}.`);
  // Evaluating the MCP client takes more CPU than the free plan gives a request, so start-up does it.
  import("./upstream.ts").catch(() => {});
  const link: Link = {
    name,
    lock,
    recheckMs,
    forwardMeta,
    account: rest.connection,
    connections: new Map(),
    leases: new Map(),
  };

  async function call(
    tool: string,
    input: JsonObject,
    ctx: ToolContext,
    purpose: Purpose,
  ): Promise<Content> {
    const reachBy = Date.now() + ctx.timeoutMs * SHARE_FOR_REACHING;
    const { callTool } = await import("./upstream.ts");
    return callTool(link, tool, input, {
      ...ctx,
      meta: await metaFor(ctx, forwardMeta, meta),
      purpose,
      reachBy,
    });
  }

  async function read(tool: string, input: JsonObject, ctx: ToolContext): Promise<Content> {
    if (tools[tool]?.effect === "read") return call(tool, input, ctx, "last read");
    throw new Error(`reconcile may call ${name}.${tool} only if its effect is "read".`);
  }

  function toolOf(key: string, locked: LockedTool): Tool<JsonSchema> {
    const { reconcile, effect = "write", ...options } = tools[key] ?? {};
    return {
      description: locked.description,
      ...options,
      effect,
      input: remoteSchema(locked.inputSchema),
      output: remoteSchema(locked.outputSchema),
      identity: { url: lock.url, name: lock.server.name, launch: lock.server.launch ?? null },
      run: (input, ctx) => call(key, input, ctx, purposeOf({ ...options, effect }, ctx)),
      reconcile:
        reconcile && ((input, ctx) => reconcile(input, ctx, (tool, args) => read(tool, args, ctx))),
    };
  }

  const created = service(name, {
    ...rest,
    tools: Object.fromEntries(
      Object.entries(lock.tools).map(([key, locked]) => [key, toolOf(key, locked)]),
    ),
    prompts: Object.fromEntries(
      Object.entries(lock.prompts).map(([key, locked]) => [key, promptOf(link, key, locked)]),
    ),
  });
  return Object.assign(created, {
    instructions: (prompt: string, args?: PromptArguments) => instructionsFrom(link, prompt, args),
  }) as RemoteService<Name, L>;
}

function problemOf(lock: Lock, tools: Record<string, unknown>): string | undefined {
  if (
    lock?.lockVersion !== LOCK_VERSION ||
    ![lock.server, lock.tools, lock.prompts].every(isObject)
  ) {
    return 'its lock must be the imported file that "toolpost add" wrote';
  }
  return problemOfTools(lock.tools, tools, LOCKED_TOOL_OPTIONS);
}

function problemOfKeys(keys: unknown): string | undefined {
  if (Array.isArray(keys) && keys.every((key) => typeof key === "string")) return undefined;
  return 'forwardMeta must be a list of keys, such as ["openai/locale"]';
}
