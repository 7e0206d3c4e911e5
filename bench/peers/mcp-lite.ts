import { Hono } from "hono";
import { McpServer, StreamableHttpTransport } from "mcp-lite";
import * as z from "zod";
import { mcpResult, TOOLS } from "../workers/workload.ts";

const server = new McpServer({
  name: "records",
  version: "1.0.0",
  schemaAdapter: (schema) => z.toJSONSchema(schema as z.ZodType),
});

for (const { name, description, input, output, run } of TOOLS) {
  server.tool(name, {
    description,
    inputSchema: input,
    outputSchema: output,
    handler: (args) => mcpResult(run(args)),
  });
}

const handle = new StreamableHttpTransport().bind(server);

export default new Hono().all("/mcp", (c) => handle(c.req.raw));
