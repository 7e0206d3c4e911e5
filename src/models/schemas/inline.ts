import type { JsonSchema } from "../../api/types.ts";
import { mapSchema, resolveRef } from "../../schema/walk.ts";
import { isObject } from "../../util/json.ts";

/** References that refer to each other can multiply without bound. */
const MAX_EXPANSIONS = 500;

/** A schema without references. One that recurses keeps only its type. */
export function inlineRefs(root: JsonSchema): JsonSchema {
  let expansions = 0;
  const expand = ({ $defs, definitions, ...schema }: JsonSchema, path: string[]): JsonSchema =>
    mapSchema(schema, ({ $ref, ...node }) => {
      const target = typeof $ref === "string" && resolveRef(root, $ref);
      if (!isObject(target)) return node;
      const isTooDeep = path.includes(`${$ref}`) || ++expansions > MAX_EXPANSIONS;
      const inlined = isTooDeep ? { type: target.type } : expand(target, [...path, `${$ref}`]);
      return { ...inlined, ...node };
    });
  return expand(root, ["#"]);
}
