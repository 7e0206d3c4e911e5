// The official SDK's handler, which makes a server for each request.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { mcpResult, TOOLS } from "./workload.ts";

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "records", version: "1.0.0" });
  for (const { name, description, input, output, run } of TOOLS) {
    server.registerTool(name, { description, inputSchema: input, outputSchema: output }, (args) =>
      mcpResult(run(args)),
    );
  }
  return server;
});

export default { fetch: (request: Request): Promise<Response> => handler.fetch(request) };
