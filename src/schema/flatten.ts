// Anthropic and OpenAI refuse a tool whose input is a union or an intersection at its root.

import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { createResolver, inlineRefs, MAX_EXPANSIONS, refOf } from "./references.ts";
import { listOf, requiredOf, subschemasOf, withNotes } from "./walk.ts";

const REFUSED_AT_ROOT = /^(allOf|anyOf|oneOf|not|enum|const|if|then|else|\$ref|\$dynamicRef)$/;
/** References that lead to the same place once the root's branches are gone. */
const LASTING_REF = /^#(\/(\$defs|definitions)\/|$)/;

/** One plain object with the fields of every branch, and a description of how they go together. */
export function flattenRoot(schema: JsonSchema): JsonSchema {
  if (!Object.keys(schema).some((keyword) => REFUSED_AT_ROOT.test(keyword))) return schema;
  const keepsRefs = subschemasOf(schema).every(
    (node) => LASTING_REF.test(refOf(node) ?? "#") && (node === schema || !node.$id),
  );
  const root = keepsRefs ? withBranchesInPlace(schema) : inlineRefs(schema);
  const merged = Object.entries(mergeBranches(root));
  return Object.fromEntries(merged.filter(([keyword]) => !REFUSED_AT_ROOT.test(keyword)));
}

/** Follows the references of the root and of its branches. Fields keep theirs. */
function withBranchesInPlace(root: JsonSchema): JsonSchema {
  const resolve = createResolver(root);
  const followed = new Set<unknown>([root]);
  let expansions = 0;
  function follow(schema: unknown): unknown {
    if (!isObject(schema)) return schema;
    const target = resolve(schema);
    const isNew = isObject(target) && !followed.has(target);
    if (isNew) followed.add(target);
    const parts = [schema.allOf ?? [], isNew ? [target] : []].flat();
    const [anyOf, oneOf] = [schema.anyOf, schema.oneOf].map((list) => listOf(list).map(follow));
    const result = { ...schema, anyOf, oneOf, allOf: parts.map(follow) };
    // Branches may share a base, but references that multiply must come to an end.
    if (isNew && ++expansions < MAX_EXPANSIONS) followed.delete(target);
    return result;
  }
  return follow(root) as JsonSchema;
}

/** One object schema in place of a union or an intersection of objects. */
export function mergeBranches({ allOf, anyOf, oneOf, ...own }: JsonSchema): JsonSchema {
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
  // What shut out the fields of no branch would now shut out those that a branch left open.
  const { unevaluatedProperties, ...rest } = own;
  return {
    ...withNotes(rest, [...parts.map((part) => part.description), ...notes]),
    type: "object",
    properties: Object.fromEntries(fields),
    required: [...new Set([...[own, ...parts].flatMap(requiredOf), ...shared])],
  };
}

function branchesOf(list: unknown): JsonSchema[] {
  return listOf(list)
    .filter((branch) => branch !== false)
    .map((branch) => mergeBranches(Object(branch)));
}

function unite(fields: unknown[]): unknown {
  if (fields.length === 1) return isObject(fields[0]) ? fields[0] : {};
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
