import { type BaseType, createFormatter, DEFAULT_CONFIG } from "ts-json-schema-generator";
import type { JsonSchema } from "../../api/types.ts";
import { toCurrentDraft } from "../../schema/drafts.ts";
import { mapSchema, subschemasOf } from "../../schema/walk.ts";
import type { TypeReader } from "./type-reader.ts";

/**
 * Returns a function that gives a type's JSON Schema, complete in itself. A type that is used once
 * is written in place. One that is shared or recursive goes in `$defs`, so that size stays linear.
 */
export function createSchemaWriter({ definitions }: TypeReader): (type: BaseType) => JsonSchema {
  const formatter = createFormatter(DEFAULT_CONFIG);
  const format = (type: BaseType): JsonSchema => formatter.getDefinition(type) as JsonSchema;
  const idOf = ({ $ref }: JsonSchema): string | undefined => ($ref as string)?.split("/").at(-1);

  const bodyOf = (id: string): JsonSchema => format(definitions.get(id)?.type as BaseType);

  function countUses(root: JsonSchema): Map<string, number> {
    const uses = new Map<string, number>();
    const count = (schema: JsonSchema): void => {
      for (const id of subschemasOf(schema).map(idOf))
        if (id) uses.set(id, (uses.get(id) ?? 0) + 1);
    };
    count(root);
    // The loop also reaches the IDs that are added while it runs.
    for (const id of uses.keys()) count(bodyOf(id));
    return uses;
  }

  /** A list of primitives, such as `string[]`, is shorter than a reference to it. */
  function isShort(id: string): boolean {
    const { items } = bodyOf(id) as { items?: JsonSchema };
    return typeof items?.type === "string" && !items.enum;
  }

  return (type) => {
    const root = format(type);
    const uses = countUses(root);
    const names = new Map<string, string>();
    const nameCounts = new Map<string, number>();
    for (const [id, count] of uses) {
      if (count === 1 || isShort(id)) continue;
      const name = (definitions.get(id)?.name ?? "").replace(/\W/g, "_");
      const number = (nameCounts.get(name) ?? 0) + 1;
      nameCounts.set(name, number);
      names.set(id, number === 1 ? name : `${name}-${number}`);
    }

    const link = (schema: JsonSchema): JsonSchema =>
      mapSchema(schema, (node) => {
        const id = idOf(node);
        if (!id) return node;
        const { $ref, ...annotations } = node;
        const target = names.has(id) ? { $ref: `#/$defs/${names.get(id)}` } : link(bodyOf(id));
        return { ...target, ...annotations };
      });

    // Clients look for `properties` at the root, so the root is never a bare reference.
    const rootId = idOf(root);
    const schema = link(rootId ? bodyOf(rootId) : root);
    const $defs = [...names].map(([id, name]) => [name, link(bodyOf(id))]);
    if ($defs.length > 0) schema.$defs = Object.fromEntries($defs);
    return toCurrentDraft(schema);
  };
}
