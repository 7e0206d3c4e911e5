// The catalog's tools as MCP clients see them.
import type { Tool } from "@modelcontextprotocol/server";
import type { JsonSchema } from "../../api/types.ts";
import { type CatalogTool, describeTool } from "../../catalog/compile-tool.ts";
import type { CompiledSchema } from "../../schema/checked.ts";
import { compileSchema } from "../../schema/compile.ts";
import { mapSchema, movedTo } from "../../schema/walk.ts";
import type { Era } from "./protocol.ts";

export interface McpTool {
  tool: CatalogTool;
  /** Some of its arguments are repeated in `Mcp-Param-*` headers. */
  hasHeaders: boolean;
  outputSchema?: JsonSchema;
  /** Whether an output that the pipeline gave is one that clients will accept. */
  fits(output: unknown): Promise<boolean>;
}

/** `isHooked` says that an after hook may replace its output. */
export function toMcpTool(tool: CatalogTool, isHooked: boolean): McpTool {
  const hasHeaders = JSON.stringify(tool.info.parameters).includes('"x-mcp-header"');
  if (!tool.output) return { tool, hasHeaders, fits: async () => true };

  const isZod = "_zod" in (tool.definition.output as object);
  const schema = isZod ? withoutPatterns(tool.output.json) : tool.output.json;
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

// Clients throw on a successful result that does not fit the tool's `outputSchema`, so the schema
// that is advertised covers every success that the tool can have.

/** The one field of the structured content of a call that succeeded and has no fitting output. */
export const OUTPUT_ERROR = "toolpost/outputError";

/** Keywords that say nothing against an object whose only field is one more of `properties`. */
const PLAIN = /^(type|properties|required|additionalProperties|title|description|\$defs)$/;

/** Also allows `{ [OUTPUT_ERROR]: { code, message } }`. */
export function orOutputError(schema: JsonSchema): JsonSchema {
  const lacking = { type: "object", required: [OUTPUT_ERROR] };
  if (schema.type !== "object" || !Object.keys(schema).every((keyword) => PLAIN.test(keyword))) {
    const anyOf = [nestedAt("#/anyOf/0", schema), lacking];
    return schema.type === "object" ? { type: "object", anyOf } : { anyOf };
  }
  // The fields stay at the top, where clients look for them.
  const { required, ...rest } = schema;
  return {
    ...rest,
    properties: { ...(schema.properties as object), [OUTPUT_ERROR]: { type: "object" } },
    ...(required !== undefined && { anyOf: [{ required }, lacking] }),
  };
}

/** Clients read patterns without their flags, and formats more narrowly than zod does. */
export function withoutPatterns(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ pattern, format, ...node }) => node);
}

/** Before 2026-07-28, structured content is an object. Any other value goes in `{ result }`. */
export function wrapped(schema: JsonSchema): JsonSchema {
  const result = nestedAt("#/properties/result", schema);
  return { type: "object", properties: { result }, required: ["result"] };
}

/** A schema with an `$id` is the root of its own references, wherever it is. */
function nestedAt(pointer: string, schema: JsonSchema): JsonSchema {
  return schema.$id ? schema : movedTo(pointer, schema);
}
