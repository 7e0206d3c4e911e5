import type { Answers, ToolList } from "../../api/types.ts";
import { type CatalogTool, describeTool } from "../../catalog/compile-tool.ts";
import { portableSchema } from "../../schema/dialects.ts";
import { choiceOf } from "../parameters.ts";
import { cacheable, perView } from "../responses.ts";
import type { RouteTable } from "../route.ts";

const FORMATS = {
  json: perView(({ description = "", tools }) => {
    const infos = Object.fromEntries(tools.map((tool) => [tool.name, tool.info]));
    return cacheable(JSON.stringify({ description, tools: infos } satisfies ToolList));
  }),
  openai: perView(({ tools }) => cacheable(JSON.stringify(tools.map(asFunction)))),
  markdown: perView(({ description, tools }) => {
    const sections = ["# Tools", description, ...tools.map(asMarkdown)];
    return cacheable(`${sections.join("\n\n")}\n`, "text/markdown; charset=utf-8");
  }),
};

export const discoveryRoutes: RouteTable = (executor) => {
  const { view } = executor.served();
  return [
    {
      method: "GET",
      path: "/tools",
      operationId: "listTools",
      summary: "The tools that the caller may use",
      parameters: ["format"],
      answer: "ToolsAnswer",
      otherwise: "text/markdown",
      handle: (c, { caller }) => FORMATS[choiceOf(c, "format") ?? "json"](view(caller))(c),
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
