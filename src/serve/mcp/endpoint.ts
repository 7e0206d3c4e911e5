import { Buffer } from "node:buffer";
import type { Tool } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import { type Caller, may } from "../../auth/grants.ts";
import { perGrants } from "../../auth/per-grants.ts";
import { toolsFor } from "../../auth/visible.ts";
import { type CatalogTool, canWait } from "../../catalog/catalog-tool.ts";
import type { Executor } from "../../executor/executor.ts";
import { createShelf, type Shelf } from "../../material/shelf.ts";
import { CALLS_GET_LISTING } from "./call.ts";
import { type Era, LIST_CACHING, SERVER_META } from "./protocol.ts";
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

const ROOM_FOR_ID = 256;

/**
 * Answers `tools/list` from bytes that are encoded once. Only the request's ID differs, so it is
 * written into their end. A `Response` takes its own copy at once, so answers cannot mix.
 */
export function listAnswerer(tools: Tool[], era: Era): (id: unknown) => Response {
  const modern = { resultType: "complete", ...LIST_CACHING, _meta: SERVER_META };
  const result = JSON.stringify({ tools, ...(era === "modern" && modern) });
  const start = `{"jsonrpc":"2.0","result":${result},"id":`;
  const length = Buffer.byteLength(start);
  const bytes = Buffer.from(start + " ".repeat(ROOM_FOR_ID));
  return (id) => {
    const end = `${JSON.stringify(id)}}`;
    const fits = end.length * 3 <= ROOM_FOR_ID;
    const body = fits
      ? bytes.subarray(0, length + bytes.write(end, length))
      : Buffer.concat([bytes.subarray(0, length), Buffer.from(end)]);
    return new Response(body, { headers: { "content-type": "application/json" } });
  };
}
