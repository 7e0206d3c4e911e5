// Where a schema's references lead.
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { childrenOf, mapChildren, resolveRef } from "./walk.ts";

/** What a node's `$ref` or `$dynamicRef` points to: `undefined` if that is not in the schema. */
export type Resolver = (node: JsonSchema) => unknown;

/** The base of a schema that has no `$id`. Nothing is ever fetched. */
const NO_ID = "https://schema.invalid/";

/** References that refer to each other can multiply without bound. */
export const MAX_EXPANSIONS = 500;

export function refOf({ $ref, $dynamicRef }: JsonSchema): string | undefined {
  return [$ref, $dynamicRef].find((ref) => typeof ref === "string");
}

export function createResolver(root: JsonSchema): Resolver {
  const bases = new Map<JsonSchema, string>();
  const named = new Map([[`${NO_ID}#`, root]]);
  const dynamic = new Map<unknown, JsonSchema>();

  function index(node: JsonSchema, outerBase: string): void {
    const id = node.$id ?? node.id;
    const [base, fragment] = typeof id === "string" ? locate(id, outerBase) : [outerBase];
    for (const anchor of [fragment, node.$anchor, node.$dynamicAnchor]) {
      const uri = `${base}#${anchor}`;
      if (typeof anchor === "string" && !named.has(uri)) named.set(uri, node);
    }
    if (node.$dynamicAnchor && base === (bases.get(root) ?? base)) {
      dynamic.set(node.$dynamicAnchor, node);
    }
    bases.set(node, base);
    for (const child of childrenOf(node)) index(child, base);
  }

  return (node) => {
    const ref = refOf(node);
    if (ref === undefined) return undefined;
    if (bases.size === 0) index(root, NO_ID);
    const [base, fragment] = locate(ref, bases.get(node) ?? bases.get(root) ?? NO_ID);
    if (fragment.startsWith("/")) return resolveRef(named.get(`${base}#`) ?? {}, `#${fragment}`);
    const target = named.get(`${base}#${fragment}`);
    // The root is the outermost scope of every check, so its dynamic anchors win.
    const isDynamic = ref !== node.$ref && target?.$dynamicAnchor === fragment;
    return (isDynamic && dynamic.get(fragment)) || target;
  };
}

function locate(ref: string, base: string): [resource: string, fragment: string] {
  const [resource = "", ...fragment] = ref.split("#");
  return [resource ? (URL.parse(resource, base)?.href ?? resource) : base, fragment.join("#")];
}

/** A schema without references. One that recurses keeps only its type. */
export function inlineRefs(root: JsonSchema): JsonSchema {
  const resolve = createResolver(root);
  let expansions = 0;
  function expand(schema: JsonSchema, outer: unknown[]): JsonSchema {
    const { $ref, $dynamicRef, $defs, definitions, $id, $anchor, $dynamicAnchor, ...own } = schema;
    const node = mapChildren(own, (child) => expand(child, outer));
    const target = resolve(schema);
    if (!isObject(target)) return node;
    if (!outer.includes(target) && ++expansions <= MAX_EXPANSIONS) {
      return { ...expand(target, [...outer, target]), ...node };
    }
    return target.type ? { type: target.type, ...node } : node;
  }
  return expand(root, [root]);
}
