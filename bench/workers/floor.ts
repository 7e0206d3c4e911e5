// The least that serving these tools can cost: Hono and zod, with no key and no protocol checks.
import { Hono } from "hono";
import * as z from "zod";
import { mcpResult, TOOLS } from "./workload.ts";

type Rpc = { id: number; method: string; params: { name: string; arguments: unknown } };

const byName = new Map(TOOLS.map((tool) => [tool.name, tool]));
const list = JSON.stringify({
  tools: TOOLS.map(({ name, description, input, output }) => ({
    name,
    description,
    inputSchema: z.toJSONSchema(input),
    outputSchema: z.toJSONSchema(output),
  })),
});

function call(name: string, input: unknown): unknown {
  const tool = byName.get(name);
  return tool?.output.parse(tool.run(tool.input.parse(input)));
}

export default new Hono()
  .post("/agents/api/v1/tools/:name", async (c) =>
    c.json({ output: call(c.req.param("name"), await c.req.json()) }),
  )
  .post("/agents/api/v1/execute", async (c) => {
    const { id, method, params } = await c.req.json<Rpc>();
    return c.json({ jsonrpc: "2.0", id, result: call(method, params) });
  })
  .post("/mcp", async (c) => {
    const { id, method, params } = await c.req.json<Rpc>();
    if (method === "tools/call") {
      return c.json({ jsonrpc: "2.0", id, result: mcpResult(call(params.name, params.arguments)) });
    }
    const headers = { "content-type": "application/json" };
    return new Response(`{"jsonrpc":"2.0","id":${id},"result":${list}}`, { headers });
  });
