import { messageOf } from "../api/errors.ts";
import { CALLS_GET, GROUP_NAME, GROUP_NAME_RULE } from "../api/names.ts";
import { isRemoteSchema } from "../schema/json-schema.ts";
import { checkOptions, type OptionNames } from "../util/options.ts";
import {
  type Agent,
  type AgentMember,
  type CatalogAgent,
  compileAgent,
  effectOf,
} from "./agent.ts";
import { isAgent } from "./agent-tool.ts";
import { type CatalogTool, compileTool } from "./compile-tool.ts";
import type { Connection } from "./connection.ts";
import { type CatalogPrompt, compilePrompt } from "./entries/prompt.ts";
import { type CatalogResource, compileResource } from "./entries/resource.ts";
import { type Service, type ServiceTool, service } from "./service.ts";

/** Past this many tools, a lock's schemas wait until they are used. They passed when it was written. */
const CHECKED_AT_START = 100;

export interface CatalogOptions {
  /** Served to callers. A service that only an agent lists is reachable only through that agent. */
  services?: readonly Service[];
  agents?: readonly Agent[];
  /** What this Worker is for, shown in discovery. */
  description?: string;
}

export const CATALOG_OPTIONS: OptionNames<CatalogOptions> = {
  services: true,
  agents: true,
  description: true,
};

export interface Catalog {
  description: string;
  services: Map<string, Service>;
  /** The tools of `services`, in the order they were written. */
  tools: CatalogTool[];
  /** Finds one of `tools` by either form of its name. */
  find(name: string): CatalogTool | undefined;
  /** By alias. */
  prompts: Map<string, CatalogPrompt>;
  /** By URI or URI template. */
  resources: Map<string, CatalogResource>;
  /** Every agent, those that are only another's tool or a service's too. */
  agents: Map<string, CatalogAgent>;
  /** Those of them that a caller can run. */
  servedAgents: Map<string, CatalogAgent>;
  /** Those of every tool, an agent's too. */
  connections: Map<string, Connection>;
}

/**
 * Checks and prepares every definition, once. Throws an error that names any that cannot work.
 *
 * @example const catalog = createCatalog({ services: [orders], agents: [support] })
 */
export function createCatalog(options: CatalogOptions): Catalog {
  checkOptions("createCatalog", options, CATALOG_OPTIONS);
  const { services = [], agents = [], description } = options;
  const allServices = new Map<string, Service>();
  const connections = new Map<string, Connection>();
  const byAlias = new Map<string, CatalogTool>();
  const compiled = new Map<ServiceTool, CatalogTool>();
  const allAgents = new Map<string, Agent>();
  for (const agent of agents) register(allAgents, "agent", agent);
  const asTools = new Map<Agent, Service>();

  function toolsOf(service: Service): CatalogTool[] {
    register(allServices, "service", service);
    const tools = Object.values(service.tools);
    // A tool goes by the service that made it, so the hooks of `{ ...orders, hooks }` would never run.
    if (service.hooks && tools.some((tool) => tool.service.hooks !== service.hooks)) {
      throw new Error(`Toolpost: give the hooks of "${service.name}" to service(), not to a copy.`);
    }
    return tools.map(compileOnce);
  }

  function compileOnce(definition: ServiceTool): CatalogTool {
    let tool = compiled.get(definition);
    if (tool) return tool;
    const agent = definition.agent as Agent | undefined;
    if (agent) register(allAgents, "agent", agent);
    const lazily = compiled.size >= CHECKED_AT_START && isRemoteSchema(definition.input);
    tool = naming(`tool "${definition.service.name}.${definition.name}"`, () =>
      compileTool(agent ? { ...definition, effect: effectOf(agent) } : definition, { lazily }),
    );
    const rival = tool.alias === CALLS_GET ? "the built-in tool" : byAlias.get(tool.alias)?.name;
    if (rival) {
      throw new Error(
        `Toolpost: ${tool.name} and ${rival} would both be "${tool.alias}". Rename one, or leave a remote one out with: toolpost sync <service> --tools`,
      );
    }
    if (tool.connection) register(connections, "connection", tool.connection);
    byAlias.set(tool.alias, tool);
    compiled.set(definition, tool);
    return tool;
  }

  function toolsFor(entry: AgentMember): CatalogTool[] {
    if (entry && isAgent(entry)) {
      const wrap = (): Service => service("agent", { tools: { [entry.name]: entry } });
      return Object.values(asTools.getOrInsertComputed(entry, wrap).tools).map(compileOnce);
    }
    if (entry && "tools" in entry) return toolsOf(entry);
    if (!entry?.service)
      throw new Error("list a service, an agent, or a tool of a service: orders.tools.refund");
    register(allServices, "service", entry.service);
    return [compileOnce(entry)];
  }

  const tools = [...new Set(services.flatMap(toolsOf))];
  const byName = new Map(tools.flatMap((tool) => [[tool.name, tool] as const, [tool.alias, tool]]));
  // Compiling an agent can add others, which this loop then reaches.
  const compiledAgents = new Map<string, CatalogAgent>();
  for (const agent of allAgents.values()) {
    const compile = (): CatalogAgent => compileAgent(agent, toolsFor);
    compiledAgents.set(agent.name, naming(`agent "${agent.name}"`, compile));
  }

  return {
    description: description ?? "Tools served by Toolpost.",
    services: new Map(services.map((service) => [service.name, service])),
    tools,
    connections,
    find: (name) => byName.get(name),
    prompts: collect(services, "prompt", compilePrompt, (prompt) => prompt.alias),
    resources: collect(services, "resource", compileResource, ({ definition }) => definition.uri),
    agents: compiledAgents,
    servedAgents: new Map(
      agents.map(({ name }) => [name, compiledAgents.get(name) as CatalogAgent]),
    ),
  };
}

function collect<Compiled extends CatalogPrompt | CatalogResource>(
  services: readonly Service[],
  kind: "prompt" | "resource",
  compile: (service: string, key: string, definition: Compiled["definition"]) => Compiled,
  keyOf: (compiled: Compiled) => string,
): Map<string, Compiled> {
  const collected = new Map<string, Compiled>();
  for (const service of new Set(services)) {
    for (const [key, definition] of Object.entries(service[`${kind}s`] ?? {})) {
      naming(`${kind} "${service.name}.${key}"`, () => {
        const compiled = compile(service.name, key, definition);
        const rival = collected.getOrInsert(keyOf(compiled), compiled);
        if (rival !== compiled) throw new Error(`${rival.name} is "${keyOf(rival)}" already`);
      });
    }
  }
  return collected;
}

function register<T extends { name: string }>(known: Map<string, T>, kind: string, entry: T): void {
  if (typeof entry?.name !== "string") {
    throw new Error(`Toolpost: the list of ${kind}s has an entry that ${kind}() did not make.`);
  }
  if (!GROUP_NAME.test(entry.name)) {
    const rule = `A name is ${GROUP_NAME_RULE}.`;
    throw new Error(`Toolpost: "${entry.name}" cannot name a ${kind}. ${rule}`);
  }
  if ((known.get(entry.name) ?? entry) !== entry) {
    throw new Error(`Toolpost: two ${kind}s are named "${entry.name}".`);
  }
  known.set(entry.name, entry);
}

/** Puts the definition's name on the error that preparing it throws. */
function naming<T>(definition: string, prepare: () => T): T {
  try {
    return prepare();
  } catch (cause) {
    throw new Error(`Toolpost: ${definition} cannot work: ${messageOf(cause)}.`, { cause });
  }
}
