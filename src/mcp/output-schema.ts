// Clients throw on a successful result that does not fit the tool's `outputSchema`, so the schema
// that is advertised covers every success that the tool can have.
import type { JsonSchema } from "../api.ts";
import { mapSchema, movedTo } from "../catalog/json-schema.ts";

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
