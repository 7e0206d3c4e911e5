// From 2026-07-28 a call repeats some arguments as headers, where the schema has `x-mcp-header`.

import { Buffer } from "node:buffer";
import type { JsonSchema } from "../../api/types.ts";
import { subschemasOf } from "../../schema/walk.ts";
import { isObject } from "../../util/json.ts";
import { HEADER_NAME } from "../endpoint.ts";

const KEYWORD = "x-mcp-header";

/** The `Mcp-Param-*` headers of a call. */
export function paramHeaders(schema: JsonSchema, input: unknown): Record<string, string> {
  return Object.fromEntries(
    marked(schema, input)
      .filter(({ value }) => value !== undefined && value !== null)
      .map(({ field, value }) => [`mcp-param-${field[KEYWORD]}`, encode(String(value))]),
  );
}

/** Throws for a schema whose tool a client must drop. */
export function checkParamHeaders(schema: JsonSchema): void {
  const marks = subschemasOf(schema).filter((node) => KEYWORD in node).length;
  const names = marked(schema).flatMap(({ field: { type, [KEYWORD]: name } }) => {
    const isScalar = type === "string" || type === "integer" || type === "boolean";
    return isScalar && typeof name === "string" && HEADER_NAME.test(name) ? name.toLowerCase() : [];
  });
  if (new Set(names).size !== marks) throw new Error(`its input has an invalid ${KEYWORD}`);
}

function marked(schema: JsonSchema, input?: unknown): { field: JsonSchema; value: unknown }[] {
  return Object.entries(schema.properties ?? {}).flatMap(([key, field]) => {
    if (!isObject(field)) return [];
    const value = isObject(input) && Object.hasOwn(input, key) ? input[key] : undefined;
    return KEYWORD in field ? [{ field, value }] : marked(field, value);
  });
}

function encode(value: string): string {
  const isPlain =
    /^[ -~]+$/.test(value) && value === value.trim() && !value.startsWith("=?base64?");
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}
