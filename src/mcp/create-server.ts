import type { McpServer } from "@modelcontextprotocol/server";
import type { Caller } from "../auth/grants.ts";
import type { Env } from "../env.ts";
import type { Executor } from "../executor.ts";
import { endpointOf } from "./endpoint.ts";

export interface McpServerOptions {
  /** Who is at the other end; you vouch for it. With the ID of a key, it shares that key's work. */
  caller: Pick<Caller, "id" | "grants"> & Partial<Caller>;
  env: Env;
  /** Serve only this service. */
  service?: string;
}

/**
 * The MCP server for one connection, on any transport of the SDK.
 *
 * @example
 * const caller = { id: "reports", grants: ["call:orders.get"] };
 * const server = await createMcpServer(executor, { caller, env });
 * await server.connect(transport);
 */
export async function createMcpServer(
  executor: Executor,
  { caller, env, service }: McpServerOptions,
): Promise<McpServer> {
  const { buildServer } = await import("./server.ts");
  return buildServer(endpointOf(executor, service), {
    caller: { source: "custom", ...caller },
    env,
  });
}
