import type { Tool } from "@modelcontextprotocol/server";
import { type Caller, may } from "../auth/grants.ts";
import { perGrants } from "../auth/per-grants.ts";
import { toolsFor } from "../auth/visible.ts";
import { type CatalogTool, canWait } from "../catalog/catalog-tool.ts";
import { ApiError } from "../errors.ts";
import type { Executor } from "../executor.ts";
import { createShelf, type Shelf } from "../material/shelf.ts";
import { CALLS_GET_LISTING } from "./calls-get.ts";
import { listAnswerer } from "./list-answer.ts";
import type { Era } from "./protocol.ts";
import { listingOf, type McpTool, toMcpTool } from "./tools.ts";

/** What one URL serves: the whole catalog, or one service. Each part is prepared on first use. */
export interface Endpoint {
  executor: Executor;
  /** A service is described only to a caller who may use some of it. */
  describe(caller: Caller): string | undefined;
  shelf: Shelf;
  findTool(name: string): McpTool | undefined;
  tools: Record<Era, (caller: Caller) => { listed: Tool[]; answer(id: unknown): Response }>;
}

const endpoints = new WeakMap<Executor, Map<string | undefined, Endpoint>>();

/** Throws `not_found` if there is no such service. */
export function endpointOf(executor: Executor, service?: string): Endpoint {
  return endpoints
    .getOrInsertComputed(executor, () => new Map())
    .getOrInsertComputed(service, () => createEndpoint(executor, service));
}

function createEndpoint(executor: Executor, serviceName: string | undefined): Endpoint {
  const { catalog } = executor;
  const service = serviceName === undefined ? undefined : catalog.services.get(serviceName);
  if (serviceName !== undefined && !service) {
    throw new ApiError("not_found", `There is no service named "${serviceName}".`);
  }
  const serves = (tool: CatalogTool): boolean => !service || tool.definition.service === service;
  const prepared = new Map<CatalogTool, McpTool>();
  const prepare = (tool: CatalogTool): McpTool =>
    prepared.getOrInsertComputed(tool, () => toMcpTool(tool, executor.hooks));

  const toolsIn = (era: Era): Endpoint["tools"][Era] =>
    perGrants((caller) => {
      const tools = toolsFor(catalog, caller).filter(serves);
      const listed = tools.map((tool) => listingOf(prepare(tool), era));
      if (tools.some(canWait)) listed.push(CALLS_GET_LISTING);
      return { listed, answer: listAnswerer(listed, era) };
    });

  return {
    executor,
    describe({ grants }) {
      if (!service) return catalog.description;
      const prefix = `call:${serviceName}.` as const;
      const mayUse = may({ grants }, `${prefix}*`) || grants.some((one) => one.startsWith(prefix));
      return mayUse ? service.description : undefined;
    },
    shelf: createShelf(executor, serviceName),
    findTool(name) {
      const tool = catalog.find(name);
      return tool && serves(tool) ? prepare(tool) : undefined;
    },
    tools: { modern: toolsIn("modern"), legacy: toolsIn("legacy") },
  };
}
