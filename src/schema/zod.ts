import * as z from "zod";
import { $ZodAsyncError, toDotPath } from "zod/v4/core";
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { type Checked, type CompiledSchema, MAX_PROBLEMS, summarize } from "./checked.ts";
import { deepStrict } from "./strict.ts";
import { resolveRef, subschemasOf } from "./walk.ts";

/** Past this many values, zod stops at the first that has the wrong type, where it can. */
const LARGE = 5000;

export function compileZod(given: z.core.$ZodType, io: "input" | "output"): CompiledSchema {
  // A tool that returns nothing has the output `null`.
  const schema = io === "output" && given._zod.optout === "optional" ? z.nullable(given) : given;
  const json = describe(schema, io);
  let parser: z.core.$ZodType | undefined;
  let isAsync = false;
  return {
    json,
    check(value) {
      parser ??= io === "input" ? deepStrict(schema) : schema;
      const options = roomAfter(value, LARGE) < 0 ? ({ abortEarly: true } as object) : undefined;
      try {
        if (!isAsync) return read(z.safeParse(parser, value, options));
      } catch (error) {
        if (!(error instanceof $ZodAsyncError)) return overwhelmed(error);
        isAsync = true;
      }
      return z.safeParseAsync(parser, value, options).then(read, overwhelmed);
    },
  };
}

function describe(schema: z.core.$ZodType, io: "input" | "output"): JsonSchema {
  let hasIntersection = false;
  const { $schema, ...json } = z.toJSONSchema(schema, {
    io,
    unrepresentable({ zodSchema, path, message }) {
      const { type } = zodSchema._zod.def;
      if (type === "transform") return "any";
      const hint = type === "date" ? "; use z.iso.datetime()" : "";
      throw new Error(`${message}, at ${path.join("/") || "the root"}${hint}`);
    },
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === "default" || def.type === "prefault") assertSteady(def);
      if (def.type === "object") jsonSchema.additionalProperties ??= false;
      hasIntersection ||= def.type === "intersection";
    },
  });
  if (hasIntersection) openBranches(json);
  return json;
}

/** A call is validated again for a retry, an approval or `reconcile`, and must mean the same. */
function assertSteady(def: { defaultValue: unknown }): void {
  const [first, second] = [def.defaultValue, def.defaultValue].map((value) =>
    JSON.stringify(value),
  );
  if (first !== second) {
    throw new Error("a default is different each time; fill it in inside run, from ctx.callId");
  }
}

/** No value fits an `allOf` whose branches each shut out the fields of the others. */
function openBranches(root: JsonSchema): void {
  for (const branch of subschemasOf(root).flatMap(({ allOf = [] }) => allOf as JsonSchema[])) {
    const target = typeof branch.$ref === "string" ? resolveRef(root, branch.$ref) : branch;
    if (isObject(target) && target.additionalProperties === false) {
      delete target.additionalProperties;
    }
  }
}

/** `room`, less the number of values inside `value`. It stops counting below zero. */
function roomAfter(value: unknown, room: number): number {
  if (typeof value !== "object" || value === null) return room - 1;
  let left = room - 1;
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    if (left < 0) break;
    left = roomAfter(member, left);
  }
  return left;
}

function read(result: z.core.util.SafeParseResult<unknown>): Checked {
  return result.success ? { value: result.data } : summarize(describeIssues(result.error.issues));
}

/** zod passes its list of problems as arguments, which a very long one cannot be. */
function overwhelmed(error: unknown): Checked {
  if (error instanceof RangeError && error.message.includes("call stack")) {
    return { problems: "there are too many problems to list" };
  }
  throw error;
}

function describeIssues(issues: z.core.$ZodIssue[], base: PropertyKey[] = []): string[] {
  return issues.slice(0, MAX_PROBLEMS + 1).flatMap((issue) => {
    const path = [...base, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      return issue.keys
        .slice(0, MAX_PROBLEMS + 1)
        .map((key) => `${toDotPath([...path, key])}: unknown field`);
    }
    if (issue.code === "invalid_union" && issue.errors.length > 0) {
      const options = issue.errors.map((inner) =>
        describeIssues(inner, path).slice(0, 3).join(", "),
      );
      return `(${options.join(") or (")})`;
    }
    return path.length > 0 ? `${toDotPath(path)}: ${issue.message}` : issue.message;
  });
}
