import { Buffer } from "node:buffer";
import type { Tool } from "@modelcontextprotocol/server";
import type { Caller } from "../../auth/grants.ts";
import { type CatalogTool, canWait } from "../../catalog/compile-tool.ts";
import type { View } from "../../executor/access.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Served } from "../../executor/served.ts";
import { perView } from "../responses.ts";
import { type Era, LIST_CACHING, SERVER_META } from "./protocol.ts";
import { searchListings } from "./search.ts";
import { CALLS_GET_LISTING, listingOf, type McpTool, toMcpTool } from "./tools.ts";

/** What one URL serves, in MCP's terms. Each part is prepared on first use. */
export interface Endpoint {
  executor: Executor;
  served: Served;
  findTool(caller: Caller, name: string): McpTool | undefined;
  tools: Record<Era, (view: View) => { listed: Tool[]; answer(id: unknown): Response }>;
}

const endpoints = new WeakMap<Served, Endpoint>();

/** Throws `not_found` if there is no such service. */
export function endpointOf(executor: Executor, service?: string): Endpoint {
  return endpoints.getOrInsertComputed(executor.served(service), (served) =>
    createEndpoint(executor, served),
  );
}

function createEndpoint(executor: Executor, served: Served): Endpoint {
  const prepared = new Map<CatalogTool, McpTool>();
  const prepare = (tool: CatalogTool): McpTool =>
    prepared.getOrInsertComputed(tool, () => toMcpTool(tool, served.hasAfterHook(tool)));

  const toolsIn = (era: Era): Endpoint["tools"][Era] =>
    perView(({ tools }) => {
      const listed = executor.mcp.search
        ? searchListings(tools)
        : tools.map((tool) => listingOf(prepare(tool), era));
      if (tools.some(canWait)) listed.push(CALLS_GET_LISTING);
      return { listed, answer: listAnswerer(listed, era) };
    });

  return {
    executor,
    served,
    findTool(caller, name) {
      const tool = served.findTool(caller, name);
      return tool && prepare(tool);
    },
    tools: { modern: toolsIn("modern"), legacy: toolsIn("legacy") },
  };
}

const ROOM_FOR_ID = 256;

/**
 * Answers `tools/list` from bytes that are encoded once. Only the request's ID differs, so it is
 * written into their end. A `Response` takes its own copy at once, so answers cannot mix.
 */
function listAnswerer(tools: Tool[], era: Era): (id: unknown) => Response {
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
