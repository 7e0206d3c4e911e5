import type { Me, ToolList } from "../../api/types.ts";
import { perGrants } from "../../auth/per-grants.ts";
import { agentsFor, toolsFor } from "../../auth/visible.ts";
import { type CatalogTool, describeTool } from "../../catalog/catalog-tool.ts";
import { portableSchema } from "../../schema/dialects.ts";
import { cacheable, choiceOf, type RouteTable } from "../route.ts";

export const discoveryRoutes: RouteTable = ({ catalog }) => {
  const { description } = catalog;
  const formats = {
    json: perGrants((caller) => {
      const tools = Object.fromEntries(
        toolsFor(catalog, caller).map((tool) => [tool.name, tool.info]),
      );
      return cacheable(JSON.stringify({ description, tools } satisfies ToolList));
    }),
    openai: perGrants((caller) =>
      cacheable(JSON.stringify(toolsFor(catalog, caller).map(asFunction))),
    ),
    markdown: perGrants((caller) => {
      const sections = ["# Tools", description, ...toolsFor(catalog, caller).map(asMarkdown)];
      return cacheable(`${sections.join("\n\n")}\n`, "text/markdown; charset=utf-8");
    }),
  };
  return [
    {
      method: "GET",
      path: "/tools",
      operationId: "listTools",
      summary: "The tools that the caller may use",
      parameters: ["format"],
      handle: (c, { caller }) =>
        formats[choiceOf(c, "format", ["json", "openai", "markdown"]) ?? "json"](caller)(c),
    },
    {
      method: "GET",
      path: "/agents",
      operationId: "listAgents",
      summary: "The agents that the caller may run",
      handle: (_c, { caller }) =>
        Response.json({ agents: agentsFor(catalog, caller).map((agent) => agent.info) }),
    },
    {
      method: "GET",
      path: "/me",
      operationId: "whoAmI",
      summary: "The caller and its grants",
      handle: (_c, { caller: { id, grants } }) => Response.json({ id, grants } satisfies Me),
    },
  ];
};

function asFunction(tool: CatalogTool): object {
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
