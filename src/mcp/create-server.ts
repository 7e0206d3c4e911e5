import type { McpServer } from "@modelcontextprotocol/server";
import { callerFrom, type Identity } from "../auth/custom.ts";
import type { Caller } from "../auth/grants.ts";
import type { Env } from "../env.ts";
import type { Executor } from "../executor.ts";
import { endpointOf } from "./endpoint.ts";

export interface McpServerOptions {
  /** Who is at the other end; you vouch for it. A caller from `guarded` stays who it is. */
  caller: Identity | Caller;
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
    caller: "source" in caller ? caller : callerFrom("server", caller),
    env,
  });
}
