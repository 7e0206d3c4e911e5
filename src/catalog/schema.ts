import { dereference, type OutputUnit, Validator } from "@cfworker/json-schema";
import * as z from "zod";
import { $ZodType, toDotPath } from "zod/v4/core";
import type { JsonSchema } from "../api.ts";
import { isObject } from "../digest.ts";
import { mapSchema, toCurrentDraft } from "./json-schema.ts";
import { deepStrict } from "./strict.ts";
import type { Awaitable, Schema } from "./tool.ts";

export type Checked = { value: unknown; problems?: undefined } | { problems: string };

/** A zod schema or a JSON Schema, ready for use. */
export interface CompiledSchema {
  /** JSON Schema 2020-12. */
  json: JsonSchema;
  /** Each problem names its field. A refinement that throws makes this throw. */
  check(value: unknown): Awaitable<Checked>;
}

type ZodResult = Awaited<ReturnType<z.core.$ZodType["~standard"]["validate"]>>;

const MAX_PROBLEMS = 10;

/** Throws if the schema cannot work. Validators are built on first use, to keep start-up short. */
export function compileSchema(schema: Schema, io: "input" | "output"): CompiledSchema {
  if (!isObject(schema)) throw new Error("it must be a zod schema or a JSON Schema");
  if (schema instanceof $ZodType) return compileZod(schema, io);
  if ("_def" in schema) throw new Error("it is a zod 3 schema; use zod 4");
  if (Object.values(schema).some((value) => isObject(value) && "_zod" in value)) {
    throw new Error("it is a plain object of zod schemas; wrap it in z.object()");
  }
  return compileJsonSchema(schema, io);
}

function compileZod(schema: z.core.$ZodType, io: "input" | "output"): CompiledSchema {
  const { $schema, ...json } = z.toJSONSchema(schema, {
    io,
    unrepresentable: ({ zodSchema }) => (zodSchema._zod.def.type === "transform" ? "any" : "throw"),
    override: ({ zodSchema, jsonSchema }) => {
      assertSteadyDefault(zodSchema);
      if (zodSchema._zod.def.type === "object") jsonSchema.additionalProperties ??= false;
    },
  });
  let parser: z.core.$ZodType | undefined;
  const read = (result: ZodResult): Checked =>
    result.issues
      ? summarize((result.issues as z.core.$ZodIssue[]).flatMap(describeIssue))
      : result;
  return {
    json,
    check(value) {
      parser ??= io === "input" ? deepStrict(schema) : schema;
      const result = parser["~standard"].validate(value);
      return result instanceof Promise ? result.then(read) : read(result);
    },
  };
}

/** A call is validated again for a retry, an approval or `reconcile`, and must mean the same. */
function assertSteadyDefault({ _zod: { def } }: z.core.$ZodTypes): void {
  if (def.type !== "default" && def.type !== "prefault") return;
  const [first, second] = [def.defaultValue, def.defaultValue].map((value) =>
    JSON.stringify(value),
  );
  if (first !== second)
    throw new Error("a default is different each time; fill it in inside run, from ctx.callId");
}

function describeIssue(issue: z.core.$ZodIssue): string[] {
  const at = (...keys: PropertyKey[]): string => toDotPath([...issue.path, ...keys]);
  if (issue.code === "unrecognized_keys")
    return issue.keys.map((key) => `${at(key)}: unknown field`);
  if (issue.code === "invalid_union" && issue.errors.length > 0) {
    const options = issue.errors.map((issues) =>
      issues.flatMap((inner) => describeIssue({ ...inner, path: [...issue.path, ...inner.path] })),
    );
    return [`(${options.map((problems) => problems.slice(0, 3).join(", ")).join(") or (")})`];
  }
  return [at() ? `${at()}: ${issue.message}` : issue.message];
}

function compileJsonSchema(schema: JsonSchema, io: "input" | "output"): CompiledSchema {
  const json = toCurrentDraft(schema);
  assertUsable(json);
  let validator: Validator | undefined;
  return {
    json,
    check(value) {
      // The validator writes to its schema, so it gets a copy.
      validator ??= new Validator(structuredClone(json), "2020-12");
      // An output may hold `undefined` or a Date, and is checked as the JSON that it will become.
      const { valid, errors } = validator.validate(
        io === "input" ? value : JSON.parse(JSON.stringify(value)),
      );
      return valid ? { value } : summarize(errors.flatMap(describeUnit));
    },
  };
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
  /^(properties|patternProperties|(additional|unevaluated)(Properties|Items)|items|prefixItems|\$ref|allOf)$/;

function describeUnit({ keyword, instanceLocation, error }: OutputUnit): string[] {
  if (WRAPPERS.test(keyword)) return [];
  const path = decodeURI(instanceLocation).split("/").slice(1).join(".");
  const problem = keyword === "false" ? "unknown field" : error;
  return [path ? `${path}: ${problem}` : problem];
}

function summarize(problems: string[]): Checked {
  const shown = problems.slice(0, MAX_PROBLEMS).map((problem) => problem.slice(0, 500));
  if (problems.length > MAX_PROBLEMS) shown.push(`and ${problems.length - MAX_PROBLEMS} more`);
  return { problems: shown.join("; ") };
}
