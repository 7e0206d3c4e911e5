import { dereference, type OutputUnit, Validator } from "@cfworker/json-schema";
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { type CompiledSchema, MAX_PROBLEMS, summarize } from "./checked.ts";
import { toCurrentDraft } from "./drafts.ts";
import { withoutUndeclared } from "./prune.ts";
import { mapSchema } from "./walk.ts";

const MAX_UNIQUE_ITEMS = 2000;

export function compileJsonSchema(schema: JsonSchema, io: "input" | "output"): CompiledSchema {
  const json = toCurrentDraft(schema);
  assertUsable(json);
  let validator: Validator | undefined;
  return {
    json,
    check(value) {
      // The validator writes to its schema, so it gets a copy.
      validator ??= new Validator(mapSchema(json, boundUniqueness), "2020-12");
      // An output may hold `undefined` or a Date, and is checked as the JSON that it will become.
      const data: unknown = io === "input" ? value : JSON.parse(JSON.stringify(value));
      const first = validator.validate(data);
      if (first.valid) return { value };
      if (io === "input") return summarize(describeUnits(first.errors));
      // An output loses the fields that its schema does not have, as it does with zod.
      const pruned = withoutUndeclared(json, data);
      const { valid, errors } = validator.validate(pruned);
      return valid ? { value: pruned } : summarize(describeUnits(errors));
    },
  };
}

/** The validator compares each item with each other one, so it is given only lists that are short. */
function boundUniqueness({ uniqueItems, ...node }: JsonSchema): JsonSchema {
  if (!uniqueItems) return node;
  const short = { maxItems: MAX_UNIQUE_ITEMS };
  // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
  const rule = { if: short, then: { uniqueItems }, else: short };
  return { ...node, allOf: [...((node.allOf as unknown[]) ?? []), rule] };
}

const JSON_TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

function assertUsable(schema: JsonSchema): void {
  const copy = mapSchema(schema, (node) => {
    for (const type of [node.type ?? []].flat()) {
      if (!JSON_TYPES.includes(type as string)) throw new Error(`"${type}" is not a JSON type`);
    }
    if (typeof node.pattern === "string") new RegExp(node.pattern, "u");
    return node;
  });
  const lookup = dereference(copy);
  for (const node of Object.values(lookup)) {
    if (isObject(node) && node.__absolute_ref__ && !(node.__absolute_ref__ in lookup)) {
      throw new Error(`$ref "${node.$ref}" points to nothing inside the schema`);
    }
  }
}

/** Keywords whose errors only announce the errors of the schemas inside them. */
const WRAPPERS =
  /^(properties|patternProperties|(additional|unevaluated)(Properties|Items)|items|prefixItems|\$ref|allOf|if)$/;

function describeUnits(units: OutputUnit[]): string[] {
  const causes = units.filter(({ keyword }) => !WRAPPERS.test(keyword)).slice(0, MAX_PROBLEMS * 2);
  // A field that fails its own schema also counts as unevaluated.
  const isDeclared = (location: string): boolean =>
    causes.some(
      ({ keyword, instanceLocation }) =>
        keyword !== "false" && `${instanceLocation}/`.startsWith(`${location}/`),
    );
  return causes.flatMap(({ keyword, instanceLocation, error }) => {
    if (keyword === "false" && isDeclared(instanceLocation)) return [];
    const path = decodeURI(instanceLocation).split("/").slice(1).join(".");
    const problem = keyword === "false" ? "unknown field" : error;
    return path ? `${path}: ${problem}` : problem;
  });
}
