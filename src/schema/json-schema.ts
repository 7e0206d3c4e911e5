import type { JsonSchema } from "../api/types.ts";
import { isObject, LossyJsonError, stringifyExact } from "../util/json.ts";
import { type Checked, type CompiledSchema, report, tooComplex } from "./checked.ts";
import { createNullReader, createPruner } from "./coerce.ts";
import { toCurrentDraft } from "./drafts.ts";
import { createResolver, type Resolver, refOf } from "./references.ts";
import { withoutSlips } from "./slips.ts";
import { problemOfPattern } from "./validator/pattern.ts";
import { createValidator } from "./validator/validate.ts";
import { mapSchema, subschemasOf } from "./walk.ts";

const remoteSchemas = new WeakSet<JsonSchema>();

/**
 * Marks a schema as that of another server, which checks its own values. Each `format` is then left
 * to it, and so is a pattern that cannot be matched here.
 */
export function remoteSchema<Given extends JsonSchema | undefined>(schema: Given): Given {
  if (!schema || typeof schema !== "object") return schema;
  const copy = isObject(schema) ? { ...schema } : withoutSlips(schema);
  remoteSchemas.add(copy);
  return copy as Given;
}

export function isRemoteSchema(schema: unknown): schema is JsonSchema {
  return remoteSchemas.has(schema as JsonSchema);
}

export function compileJsonSchema(schema: JsonSchema, io: "input" | "output"): CompiledSchema {
  const isRemote = remoteSchemas.has(schema);
  const json = toCurrentDraft(isRemote ? withoutSlips(schema) : schema);
  const enforced = isRemote ? mapSchema(json, withoutRemoteRules) : json;
  const resolve = createResolver(enforced);
  assertUsable(enforced, resolve);
  const validate = createValidator(enforced, resolve);
  const prune = createPruner(enforced);
  const readNulls = isRemote && io === "output" ? createNullReader(enforced) : undefined;

  function check(value: unknown): Checked {
    // An output may hold `undefined` or a Date, and is checked as the JSON that it will become.
    const data: unknown = io === "input" ? value : JSON.parse(stringifyExact(value));
    const problems = validate(data);
    if (problems.length === 0) return { value };
    if (io === "input") return report(problems, data);
    // An output loses the fields that its schema does not have, as it does with zod.
    const pruned = prune(readNulls?.(data) ?? data);
    const left = pruned === data ? problems : validate(pruned);
    return left.length === 0 ? { value: pruned } : report(left, pruned);
  }

  return {
    json,
    isLooserThanJson: isRemote,
    check(value) {
      try {
        return check(value);
      } catch (error) {
        return error instanceof LossyJsonError ? { problems: error.message } : tooComplex(error);
      }
    },
  };
}

function withoutRemoteRules({ format, ...node }: JsonSchema): JsonSchema {
  if (typeof node.pattern === "string" && problemOfPattern(node.pattern)) delete node.pattern;
  if (!Object.keys(node.patternProperties ?? {}).some(problemOfPattern)) return node;
  return { ...node, patternProperties: undefined, additionalProperties: true };
}

/** Also follows references, since one may lead under a keyword that JSON Schema does not have. */
function assertUsable(root: JsonSchema, resolve: Resolver): void {
  const nodes = new Set(subschemasOf(root));
  for (const node of nodes) {
    for (const pattern of [node.pattern, ...Object.keys(node.patternProperties ?? {})]) {
      const problem = typeof pattern === "string" && problemOfPattern(pattern);
      if (problem) throw new Error(`the pattern ${pattern} ${problem}`);
    }
    if (refOf(node) === undefined) continue;
    const target = resolve(node);
    if (typeof target === "boolean") continue;
    if (!isObject(target)) {
      throw new Error(`$ref "${refOf(node)}" points to nothing inside the schema`);
    }
    if (!nodes.has(target)) for (const inner of subschemasOf(target)) nodes.add(inner);
  }
}
