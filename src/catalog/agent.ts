import type * as z from "zod";
import type { AgentInfo, Effect, JsonObject, JsonSchema, ToolInfo } from "../api/types.ts";
import type { CompiledSchema } from "../schema/checked.ts";
import { compileSchema } from "../schema/compile.ts";
import type { Env } from "../util/env.ts";
import { digestOf } from "../util/hash.ts";
import { once } from "../util/once.ts";
import { type OptionNames, unknownOption } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";
import { isAgent } from "./agent-tool.ts";
import { askUser } from "./ask-user.ts";
import { type CatalogTool, describeTool } from "./compile-tool.ts";
import type { RunContext } from "./context.ts";
import { HOOKS, type Hooks } from "./hooks.ts";
import type { Service, ServiceTool } from "./service.ts";

export interface ModelSettings {
  maxOutputTokens?: number;
  /** Left out for models that refuse it. */
  temperature?: number;
  reasoning?: "none" | "low" | "medium" | "high";
  /** More request fields, by provider name: `{ openai: { service_tier: "flex" } }`. */
  providerOptions?: Record<string, JsonObject>;
}

export type AgentMember = Service | ServiceTool | Agent;

export interface AgentDefinition {
  description?: string;
  /** A function is called once for a run. If it throws, the run fails; a `ToolError` says why. */
  instructions: string | ((ctx: RunContext) => Awaitable<string>);
  /** `provider/model`. A list is tried in order. A function is asked before each turn. */
  model: string | string[] | ((env: Env, run: RunContext) => string | string[]);
  /** A function lets agents list each other. It is called when the Worker starts. */
  tools?: AgentMember[] | (() => AgentMember[]);
  /**
   * Whether a run has this tool. It is asked once for each tool in a run, and if it throws, the run
   * fails. The model is not shown the others, and a call of one is refused. With `search`, it is
   * asked whenever a tool is found or called, and if it throws, that fails.
   */
  toolFilter?(tool: ToolInfo, run: RunContext): Awaitable<boolean>;
  /**
   * The model finds its tools by search, and is shown only those in `keep`. That is the default past
   * 128 tools, and for a model whose context their definitions would fill a quarter of.
   */
  search?: boolean | { keep: AgentMember[] };
  hooks?: Hooks;
  /** The final answer must be JSON that fits this, and becomes the run's `output`. */
  output?: z.core.$ZodType;
  settings?: ModelSettings;
  maxTurns?: number;
  /** Input and output tokens that one run may use. It is checked before each model call. */
  tokenBudget?: number;
  /** Sends the model's reasoning to a `useChat` page. It can quote the agent's instructions. */
  showReasoning?: boolean;
}

const SETTINGS: OptionNames<ModelSettings> = {
  maxOutputTokens: true,
  temperature: true,
  reasoning: true,
  providerOptions: true,
};

const AGENT_OPTIONS: OptionNames<AgentDefinition> = {
  description: true,
  instructions: true,
  model: true,
  tools: true,
  toolFilter: true,
  search: true,
  hooks: HOOKS,
  output: true,
  settings: SETTINGS,
  maxTurns: true,
  tokenBudget: true,
  showReasoning: true,
};

export interface Agent extends AgentDefinition {
  name: string;
}

/**
 * Defines an agent.
 *
 * @example agent("support", { instructions: "Help.", model: "offline/demo", tools: [orders] })
 */
export function agent(name: string, definition: AgentDefinition): Agent {
  return { ...definition, name };
}

export function membersOf({ tools = [] }: Agent): AgentMember[] {
  return typeof tools === "function" ? tools() : tools;
}

/** As a tool, an agent is a `read` if all that it can reach is one, through other agents too. */
export function effectOf(root: Agent): Effect {
  const agents = new Set([root]);
  for (const member of agents.values().flatMap(membersOf).filter(Boolean)) {
    if (isAgent(member)) {
      agents.add(member as Agent);
      continue;
    }
    for (const tool of "tools" in member ? Object.values(member.tools) : [member]) {
      if (tool.agent) agents.add(tool.agent as Agent);
      else if (tool.effect !== "read") return "write";
    }
  }
  return "read";
}

/** A tool as a model is told of it, and as a run remembers it. */
export interface ToolContract {
  /** `orders_refund` */
  name: string;
  description: string;
  parameters: JsonSchema;
  /** `orders.refund` */
  tool: string;
  effect: Effect;
  digest: string;
}

export interface Toolset {
  id: string;
  contracts: ToolContract[];
  /** The agent has more tools, which are found by search. */
  search?: true;
}

/** The most that every provider takes in one request. */
const MAX_SHOWN_TOOLS = 128;

export const NO_TOOLS: Toolset = { id: "none", contracts: [] };

export interface CatalogAgent {
  name: string;
  definition: Agent;
  info: AgentInfo;
  tools: Map<string, CatalogTool>;
  /** The names of the tools that a model is shown even if it searches. */
  inView: Set<string>;
  output?: CompiledSchema;
  /** The same object on every call, so that what is derived from it can be cached. */
  toolset(): Toolset;
}

export function compileAgent(
  definition: Agent,
  toolsFor: (member: AgentMember) => CatalogTool[],
): CatalogAgent {
  const { name, ...options } = definition;
  const unknown = unknownOption(options, AGENT_OPTIONS);
  if (unknown) throw new Error(unknown);
  const { description, instructions, model } = options;
  if (typeof instructions !== "string" && typeof instructions !== "function") {
    throw new Error("it needs instructions");
  }
  if (typeof model !== "function" && !model?.length) throw new Error("it needs a model");
  if (options.toolFilter !== undefined && typeof options.toolFilter !== "function") {
    throw new Error("toolFilter must be a function");
  }
  for (const field of ["maxTurns", "tokenBudget"] as const) {
    if (!((definition[field] ?? 1) >= 1)) throw new Error(`${field} must be at least 1`);
  }
  const output = definition.output && compileSchema(definition.output, "input");
  const tools = [...new Set(membersOf(definition).flatMap(toolsFor))];
  const kept = new Set(keptBy(definition).flatMap(toolsFor));
  if (!kept.isSubsetOf(new Set(tools))) throw new Error("search.keep has a tool that it lacks");
  // No model would think to search for a way to ask its user.
  const inView = tools.filter((tool) => kept.has(tool) || tool.definition === askUser);
  return {
    name,
    definition,
    output,
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    info: { name, description, tools: tools.map((tool) => tool.name), output: output?.json },
    inView: new Set(inView.map((tool) => tool.name)),
    toolset: once(() => {
      const search = (definition.search ?? tools.length > MAX_SHOWN_TOOLS) && tools.length > 0;
      const contracts = (search ? inView : tools).map(contractOf);
      return { id: digestOf(contracts), contracts, search: search || undefined };
    }),
  };
}

function keptBy({ search = false }: Agent): AgentMember[] {
  if (typeof search === "boolean") return [];
  if (Array.isArray(search?.keep) && Object.keys(search).length === 1) return search.keep;
  throw new Error("search must be true, false or { keep: [tools] }");
}

function contractOf(tool: CatalogTool): ToolContract {
  return {
    name: tool.alias,
    description: describeTool(tool),
    parameters: tool.info.parameters,
    tool: tool.name,
    effect: tool.effect,
    digest: tool.digest(),
  };
}
