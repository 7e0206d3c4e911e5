import * as z from "zod";
import { $ZodAsyncError } from "zod/v4/core";
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { type Checked, type CompiledSchema, report, tooComplex } from "./checked.ts";
import { resolveRef, subschemasOf } from "./walk.ts";
import { createAsIsTest } from "./zod-as-is.ts";
import { guardedCopy, Parse, problemsOf } from "./zod-copy.ts";

/**
 * zod words a message for every issue, and the one for unknown fields lists them all. `problemsOf`
 * has its own.
 */
const error = ({ code }: { code?: string }): string | undefined =>
  code === "unrecognized_keys" ? "unknown field" : undefined;

export function compileZod(given: z.core.$ZodType, io: "input" | "output"): CompiledSchema {
  // A tool that returns nothing has the output `null`.
  const schema = io === "output" && given._zod.optout === "optional" ? z.nullable(given) : given;
  const json = describe(schema, io);
  let isAsIs: ((value: unknown) => boolean) | undefined;
  let parser: z.core.$ZodType | undefined;
  let isAsync = false;
  return {
    json,
    isLooserThanJson: true,
    check(value) {
      isAsIs ??= createAsIsTest(schema);
      if (isAsIs(value)) return { value };
      parser ??= guardedCopy(schema, io === "input");
      // zod sets `async` on its copy of this, which is slow unless the field is there already.
      const context = () => ({ error, async: isAsync, parse: new Parse(value) });
      const read = (result: z.core.util.SafeParseResult<unknown>): Checked =>
        result.success ? { value: result.data } : report(problemsOf(result.error.issues), value);
      try {
        if (!isAsync) return read(z.safeParse(parser, value, context()));
      } catch (thrown) {
        if (!(thrown instanceof $ZodAsyncError)) return tooComplex(thrown);
        isAsync = true;
      }
      return z.safeParseAsync(parser, value, context()).then(read, tooComplex);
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
