import type { AgentInfo, Effect, JsonSchema } from "../api/types.ts";
import type { CompiledSchema } from "../schema/checked.ts";
import { compileSchema } from "../schema/compile.ts";
import { digestOf } from "../util/hash.ts";
import type { Agent } from "./agent.ts";
import { type CatalogTool, describeTool } from "./catalog-tool.ts";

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
}

export interface CatalogAgent {
  name: string;
  definition: Agent;
  info: AgentInfo;
  tools: Map<string, CatalogTool>;
  output?: CompiledSchema;
  /** The same object on every call, so that what is derived from it can be cached. */
  toolset(): Toolset;
}

export function compileAgent(definition: Agent, tools: CatalogTool[]): CatalogAgent {
  const { name, description, instructions, model } = definition;
  if (typeof instructions !== "string" && typeof instructions !== "function") {
    throw new Error("it needs instructions");
  }
  if (typeof model !== "function" && !model?.length) throw new Error("it needs a model");
  for (const field of ["maxTurns", "tokenBudget"] as const) {
    if (!((definition[field] ?? 1) >= 1)) throw new Error(`${field} must be at least 1`);
  }
  const output = definition.output && compileSchema(definition.output, "input");
  let toolset: Toolset | undefined;
  return {
    name,
    definition,
    output,
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    info: { name, description, tools: tools.map((tool) => tool.name), output: output?.json },
    toolset() {
      if (!toolset) {
        const contracts = tools.map(contractOf);
        toolset = { id: digestOf(contracts), contracts };
      }
      return toolset;
    },
  };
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
