// The catalog's tools as MCP clients see them.
import type { Tool } from "@modelcontextprotocol/server";
import type { JsonSchema } from "../api.ts";
import { hooksFor } from "../calls/invocation.ts";
import { type CatalogTool, describeTool } from "../catalog/catalog-tool.ts";
import type { Hooks } from "../catalog/hooks.ts";
import { type CompiledSchema, compileSchema } from "../catalog/schema.ts";
import { orOutputError, withoutPatterns, wrapped } from "./output-schema.ts";
import type { Era } from "./protocol.ts";

export interface McpTool {
  tool: CatalogTool;
  /** Some of its arguments are repeated in `Mcp-Param-*` headers. */
  hasHeaders: boolean;
  outputSchema?: JsonSchema;
  /** Whether an output that the pipeline gave is one that clients will accept. */
  fits(output: unknown): Promise<boolean>;
}

export function toMcpTool(tool: CatalogTool, workerHooks: Hooks): McpTool {
  const hasHeaders = JSON.stringify(tool.info.parameters).includes('"x-mcp-header"');
  if (!tool.output) return { tool, hasHeaders, fits: async () => true };

  const isZod = "_zod" in (tool.definition.output as object);
  const schema = isZod ? withoutPatterns(tool.output.json) : tool.output.json;
  const isHooked = hooksFor(tool, workerHooks).some((hooks) => hooks.afterToolCall);
  let checker: CompiledSchema | undefined;
  return {
    tool,
    hasHeaders,
    outputSchema: isHooked || tool.effect !== "read" ? orOutputError(schema) : schema,
    async fits(output) {
      // Only a hook's replacement, or the `null` of a call resolved by hand, has not been checked.
      if (!isHooked && output !== null) return true;
      checker ??= compileSchema(schema, "output");
      return (await checker.check(output)).problems === undefined;
    },
  };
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
