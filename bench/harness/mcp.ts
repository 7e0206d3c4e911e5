import { ask, type Sent } from "./http.ts";

export const REVISIONS = ["2025-06-18", "2026-07-28"] as const;
export type Revision = (typeof REVISIONS)[number];

type Params = {
  name?: string;
  uri?: string;
  taskId?: string;
  _meta?: object;
  [other: string]: unknown;
};

export interface McpResult {
  tools?: unknown[];
  protocolVersion?: string;
  messages?: { content: { text: string } }[];
  contents?: { text: string }[];
  structuredContent?: Record<string, unknown>;
  isError?: boolean;
  _meta?: Record<string, string>;
}

/** One MCP request, as a client of that revision sends it. A JSON-RPC error throws. */
export async function askMcp(
  origin: string,
  revision: Revision,
  method: string,
  params: Params = {},
  sent: Sent = {},
): Promise<McpResult> {
  const headers: Record<string, string> = {
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": revision,
    ...sent.headers,
  };
  let { _meta } = params;
  if (revision === "2026-07-28") {
    headers["mcp-method"] = method;
    const name = params.name ?? params.uri ?? params.taskId;
    if (name) headers["mcp-name"] = name;
    _meta = {
      "io.modelcontextprotocol/protocolVersion": revision,
      "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1.0.0" },
      "io.modelcontextprotocol/clientCapabilities": {},
      ..._meta,
    };
  }
  const body = { jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } };
  const { result, error } = await ask<{ result?: McpResult; error?: unknown }>(
    `${origin}/mcp`,
    body,
    { ...sent, headers },
  );
  if (!result) throw new Error(`${method} failed: ${JSON.stringify(error)}`);
  return result;
}
