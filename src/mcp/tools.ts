// The catalog's tools as MCP clients see them.
import type { Tool } from "@modelcontextprotocol/server";
import type { JsonSchema } from "../api.ts";
import { hooksFor } from "../calls/invocation.ts";
import { type CatalogTool, describeTool } from "../catalog/catalog-tool.ts";
import type { Hooks } from "../catalog/hooks.ts";
import { type CompiledSchema, compileSchema } from "../catalog/schema.ts";
import { orOutputError, wrapped } from "./output-schema.ts";
import type { Era } from "./protocol.ts";

export interface McpTool {
  tool: CatalogTool;
  /** Some of its arguments are repeated in `Mcp-Param-*` headers. */
  hasHeaders: boolean;
  outputSchema?: JsonSchema;
  /** For an output that a hook or a person may have replaced since the pipeline checked it. */
  recheck?: CompiledSchema;
}

export function toMcpTool(tool: CatalogTool, workerHooks: Hooks): McpTool {
  const hasHeaders = JSON.stringify(tool.info.parameters).includes('"x-mcp-header"');
  const schema = tool.output?.json;
  const isReplaceable =
    tool.effect !== "read" || hooksFor(tool, workerHooks).some((hooks) => hooks.afterToolCall);
  if (!schema || !isReplaceable) return { tool, hasHeaders, outputSchema: schema };
  const recheck = compileSchema(schema, "output");
  return { tool, hasHeaders, outputSchema: orOutputError(schema), recheck };
}

export function listingOf({ tool, outputSchema }: McpTool, era: Era): Tool {
  const isRead = tool.effect === "read";
  return {
    name: tool.alias,
    description: describeTool(tool),
    inputSchema: tool.info.parameters as Tool["inputSchema"],
    outputSchema:
      outputSchema && isWrapped(outputSchema, era) ? wrapped(outputSchema) : outputSchema,
    annotations: {
      readOnlyHint: isRead,
      destructiveHint: !isRead,
      idempotentHint: tool.effect !== "write",
    },
  };
}

export function isWrapped(outputSchema: JsonSchema, era: Era): boolean {
  return era === "legacy" && outputSchema.type !== "object";
}

export function canWait({ effect, info }: CatalogTool): boolean {
  return effect !== "read" || info.approval !== "never";
}
