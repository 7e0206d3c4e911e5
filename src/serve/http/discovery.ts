import type { Answers, ToolList } from "../../api/types.ts";
import { type CatalogTool, describeTool } from "../../catalog/compile-tool.ts";
import type { View } from "../../executor/access.ts";
import { portableSchema } from "../../schema/dialects.ts";
import { choiceOf, pageOf, queryOf } from "../parameters.ts";
import { cacheable, perView } from "../responses.ts";
import type { RouteTable } from "../route.ts";

const MATCHES = 10;

type Listed = Pick<View, "description" | "tools">;

function format(write: (listed: Listed) => string, type = "application/json") {
  return {
    whole: perView((view) => cacheable(write(view), type)),
    part: (listed: Listed) => new Response(write(listed), { headers: { "content-type": type } }),
  };
}

const FORMATS = {
  json: format(({ description = "", tools }) => {
    const infos = Object.fromEntries(tools.map((tool) => [tool.name, tool.info]));
    return JSON.stringify({ description, tools: infos } satisfies ToolList);
  }),
  openai: format(({ tools }) => JSON.stringify(tools.map(asFunction))),
  markdown: format(({ description, tools }) => {
    const sections = ["# Tools", description, ...tools.map(asMarkdown)];
    return `${sections.join("\n\n")}\n`;
  }, "text/markdown; charset=utf-8"),
};

export const discoveryRoutes: RouteTable = (executor) => {
  const served = executor.served();
  const { view } = served;
  return [
    {
      method: "GET",
      path: "/tools",
      operationId: "listTools",
      summary: "The tools that the caller may use",
      parameters: ["format", "q", "limit"],
      answer: "ToolsAnswer",
      otherwise: "text/markdown",
      async handle(c, { caller }) {
        const { whole, part } = FORMATS[choiceOf(c, "format") ?? "json"];
        const [all, query] = [view(caller), queryOf(c)];
        if (!query && !c.req.query("limit")) return whole(all)(c);
        const { limit } = pageOf(c, MATCHES);
        const tools = query ? await served.searchTools(caller, { query, limit }) : all.tools;
        return part({ ...all, tools: tools.slice(0, limit) });
      },
    },
    {
      method: "GET",
      path: "/agents",
      operationId: "listAgents",
      summary: "The agents that the caller may run",
      answer: "AgentList",
      handle: (_c, { caller }) => ({ agents: view(caller).agents.map((agent) => agent.info) }),
    },
    {
      method: "GET",
      path: "/me",
      operationId: "whoAmI",
      summary: "The caller and its grants",
      answer: "Me",
      handle: (_c, { caller: { id, grants, tenant, attributes } }) => ({
        id,
        grants,
        tenant,
        attributes,
      }),
    },
  ];
};

function asFunction(tool: CatalogTool): Answers["FunctionTool"] {
  const { alias: name } = tool;
  const parameters = portableSchema(tool.info.parameters);
  return { type: "function", function: { name, description: describeTool(tool), parameters } };
}

function asMarkdown({ info, output, definition }: CatalogTool): string {
  // An indented block, which nothing inside a schema can close.
  const block = (schema: object): string => `    ${JSON.stringify(schema)}`;
  const approval = info.approval === "never" ? "" : ` It ${info.approval} needs approval.`;
  return [
    `## ${info.name}`,
    info.description,
    `Effect: ${info.effect}.${approval}`,
    definition.input ? `Input:\n\n${block(info.parameters)}` : "Input: any JSON object.",
    definition.returns && `Returns: ${definition.returns}`,
    output && `Output:\n\n${block(output.json)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
