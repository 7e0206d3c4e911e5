// The catalog's tools as MCP clients see them.

import type { Tool } from "@modelcontextprotocol/server";
import { CALLS_GET } from "../../api/names.ts";
import type { JsonSchema } from "../../api/types.ts";
import { type CatalogTool, describeTool, hintsOf } from "../../catalog/compile-tool.ts";
import type { Checked, CompiledSchema } from "../../schema/checked.ts";
import { compileSchema } from "../../schema/compile.ts";
import { withPlainKeys } from "../../schema/dialects.ts";
import { flattenRoot } from "../../schema/flatten.ts";
import { movedTo, withoutPatterns } from "../../schema/walk.ts";
import type { Era } from "./protocol.ts";

export interface McpTool {
  tool: CatalogTool;
  /** Some of its arguments are repeated in `Mcp-Param-*` headers. */
  hasHeaders: boolean;
  /** Of its output. What is advertised also allows `extraFields`. */
  outputSchema?: JsonSchema;
  extraFields: ExtraField[];
  /** Whether an output that the pipeline gave is one that clients will accept. */
  fits(output: unknown): boolean;
}

/** `isHooked` says that an after hook may replace its output. */
export function toMcpTool(tool: CatalogTool, isHooked: boolean): McpTool {
  const hasHeaders = JSON.stringify(tool.info.parameters).includes('"x-mcp-header"');
  if (!tool.output) return { tool, hasHeaders, extraFields: [], fits: () => true };

  const { json, isLooserThanJson } = tool.output;
  const schema = isLooserThanJson ? withoutPatterns(json) : json;
  let checker: CompiledSchema | undefined;
  return {
    tool,
    hasHeaders,
    outputSchema: schema,
    extraFields: isHooked || tool.effect !== "read" ? [OUTPUT_ERROR, TEXT] : [TEXT],
    fits(output) {
      // Only a hook's replacement, or the `null` of a call resolved by hand, has not been checked.
      if (!isHooked && output !== null) return true;
      // A JSON Schema has no refinements, so its check answers at once.
      checker ??= compileSchema(schema, "output");
      return (checker.check(output) as Checked).problems === undefined;
    },
  };
}

export function listingOf({ tool, outputSchema, extraFields }: McpTool, era: Era): Tool {
  const { title, icons, annotations, _meta } = tool.definition;
  const { ui } = tool.info;
  // Hosts from before MCP Apps were standard read the second key.
  const app = ui && { ui: { ...(_meta?.ui as object), resourceUri: ui }, "ui/resourceUri": ui };
  return {
    name: tool.alias,
    title,
    icons,
    description: describeTool(tool),
    // Hosts hand this to their model's API as it is, and one that is refused fails their every request.
    inputSchema: withPlainKeys(flattenRoot(tool.info.parameters)) as Tool["inputSchema"],
    outputSchema: outputSchema && advertised(outputSchema, extraFields, era),
    annotations: {
      title,
      destructiveHint: tool.effect !== "read",
      ...annotations,
      ...hintsOf(tool.effect),
    },
    _meta: app ? { ..._meta, ...app } : _meta,
  };
}

export function isWrapped(outputSchema: JsonSchema, era: Era): boolean {
  return era === "legacy" && outputSchema.type !== "object";
}

// Clients throw on a successful result that does not fit the tool's `outputSchema`, so the schema
// that is advertised covers every success that the tool can have.

/** Stands in for the output of a call that succeeded and has none that fits. */
export const OUTPUT_ERROR = "toolpost/outputError";

/** Repeats the result's text, for hosts that show a model the structured content in its place. */
export const TEXT = "toolpost/text";

const FIELD_SCHEMAS = { [OUTPUT_ERROR]: { type: "object" }, [TEXT]: { type: "string" } };

type ExtraField = keyof typeof FIELD_SCHEMAS;

/** Keywords that say nothing against one more of `properties`. */
const PLAIN = /^(type|properties|required|additionalProperties|title|description|\$defs|x-.*)$/;

function advertised(schema: JsonSchema, fields: ExtraField[], era: Era): JsonSchema {
  if (!isWrapped(schema, era)) return allowing(schema, fields);
  // The text goes beside `result`, where any field is allowed.
  return wrapped(fields.includes(OUTPUT_ERROR) ? allowing(schema, [OUTPUT_ERROR]) : schema);
}

function allowing(schema: JsonSchema, fields: ExtraField[]): JsonSchema {
  const having = (field: ExtraField): JsonSchema => ({ type: "object", required: [field] });
  if (schema.type !== "object" || !Object.keys(schema).every((keyword) => PLAIN.test(keyword))) {
    const anyOf = [nestedAt("#/anyOf/0", schema), ...fields.map(having)];
    return schema.type === "object" ? { type: "object", anyOf } : { anyOf };
  }
  const mayLackOutput = fields.includes(OUTPUT_ERROR);
  if (!mayLackOutput && (schema.additionalProperties ?? true) === true) return schema;
  // The fields stay at the top, where clients look for them.
  const added = Object.fromEntries(fields.map((field) => [field, FIELD_SCHEMAS[field]]));
  const widened: JsonSchema = {
    ...schema,
    properties: { ...(schema.properties as object), ...added },
  };
  const { required, ...rest } = widened;
  return mayLackOutput && required
    ? { ...rest, anyOf: [{ required }, having(OUTPUT_ERROR)] }
    : widened;
}

/** Before 2026-07-28, structured content is an object. Any other value goes in `{ result }`. */
function wrapped(schema: JsonSchema): JsonSchema {
  const result = nestedAt("#/properties/result", schema);
  return { type: "object", properties: { result }, required: ["result"] };
}

/** A schema with an `$id` is the root of its own references, wherever it is. */
function nestedAt(pointer: string, schema: JsonSchema): JsonSchema {
  return schema.$id ? schema : movedTo(pointer, schema);
}

/** The built-in tool with which a model follows up a call that had to wait. */
export const CALLS_GET_LISTING: Tool = {
  name: CALLS_GET,
  description:
    "Read the outcome of an earlier call that had to wait, or had not finished. Use this instead of repeating the call.",
  inputSchema: {
    type: "object",
    properties: { callId: { type: "string", description: "From the earlier call's result." } },
    required: ["callId"],
  },
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
};
