import type { ZodType } from "zod";
import { checkOptions, type OptionNames } from "../util/options.ts";
import { agentTool, isAgent, type NamedAgent } from "./agent-tool.ts";
import type { Connection } from "./connection.ts";
import type { Prompt } from "./entries/prompt.ts";
import type { Resource } from "./entries/resource.ts";
import { HOOKS, type Hooks } from "./hooks.ts";
import type { Tool } from "./tool.ts";

/** A service's tools. An agent is served as one. */
type Members = Record<string, Tool | NamedAgent>;

type AsTool<Member> = Member extends Tool ? Member : Tool<ZodType<unknown, { input: string }>>;

export interface ServiceDefinition<Tools extends Members = Record<string, Tool>> {
  description?: string;
  tools?: Tools;
  /** Prompts and resources need the grant `call:<service>.*`. */
  prompts?: Record<string, Prompt>;
  resources?: Record<string, Resource>;
  hooks?: Hooks;
  /** The `connection` of each tool that names none of its own. */
  connection?: Connection;
}

const SERVICE_OPTIONS: OptionNames<ServiceDefinition> = {
  description: true,
  tools: true,
  prompts: true,
  resources: true,
  hooks: HOOKS,
  connection: true,
};

/** A tool that knows its service, so that an agent can take it alone: `orders.tools.refund`. */
export type ServiceTool<T extends Tool = Tool> = T & { name: string; service: Service };

export interface Service<Name extends string = string, Tools extends Members = Record<string, Tool>>
  extends Omit<ServiceDefinition, "tools"> {
  name: Name;
  /** `openapi()` made it, so its tools use the Worker's credentials at another service. */
  isImported?: true;
  tools: { [Key in keyof Tools]: ServiceTool<AsTool<Tools[Key]>> };
}

/**
 * Groups tools under a name: `refund` in `orders` is `orders.refund`.
 *
 * @example export const orders = service("orders", { tools: { refund: tool({ ... }) } })
 */
export function service<Name extends string, Tools extends Members>(
  name: Name,
  definition: ServiceDefinition<Tools>,
): Service<Name, Tools> {
  checkOptions(`service "${name}"`, definition, SERVICE_OPTIONS);
  const created: Service = { ...definition, name, tools: {} };
  created.tools = Object.fromEntries(
    Object.entries<Members[string]>(definition.tools ?? {}).map(([key, member]) => [
      key,
      { ...(member && isAgent(member) ? agentTool(member) : member), name: key, service: created },
    ]),
  );
  // A tool brings its app along, under the tool's name.
  for (const { name, ui } of Object.values(created.tools)) {
    if (typeof ui !== "object" || Object.values(created.resources ?? {}).includes(ui)) continue;
    created.resources = { [name]: ui, ...created.resources };
  }
  return created as Service<Name, Tools>;
}
