import type { JsonSchema } from "../../api/types.ts";
import { isObject } from "../../util/json.ts";

/** One object schema that accepts at least what a union or an intersection of objects does. */
export function flatten({ allOf, anyOf, oneOf, ...own }: JsonSchema): JsonSchema {
  const parts = branchesOf(allOf);
  const unions = [anyOf, oneOf].map(branchesOf).filter((branches) => branches.length > 0);
  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [own, ...parts, ...unions.flat()]) {
    for (const [name, field] of Object.entries(properties ?? {})) {
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(field), field));
    }
  }
  const fields = [...variants].map(([name, all]) => [name, unite([...all.values()])]);
  const shared = unions.flatMap((branches) =>
    branches.map(requiredOf).reduce((left, right) => left.filter((name) => right.includes(name))),
  );
  const notes = unions.map((branches) => `Give one of: ${branches.map(outline).join("; ")}.`);
  return {
    ...own,
    type: "object",
    description: [own.description, ...notes].filter(Boolean).join(" ") || undefined,
    properties: Object.fromEntries(fields),
    required: [...new Set([...[own, ...parts].flatMap(requiredOf), ...shared])],
  };
}

export function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}

function branchesOf(list: unknown): JsonSchema[] {
  return Array.isArray(list) ? list.filter(isObject).map(flatten) : [];
}

function unite(fields: unknown[]): unknown {
  if (fields.length === 1) return fields[0];
  const tags = fields.map((field) => isObject(field) && field.const);
  const isTag = tags.every((tag) => typeof tag === "string");
  return isTag ? { type: "string", enum: [...new Set(tags)] } : { anyOf: fields };
}

/** `kind="card", last4, note?` */
function outline(branch: JsonSchema): string {
  const fields = branch.properties as Record<string, JsonSchema>;
  const required = requiredOf(branch);
  const names = [...new Set([...Object.keys(fields), ...required])].map((name) => {
    const tag = fields[name]?.const;
    if (tag !== undefined) return `${name}=${JSON.stringify(tag)}`;
    return required.includes(name) ? name : `${name}?`;
  });
  return `(${names.join(", ")})`;
}
