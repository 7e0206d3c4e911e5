import type * as z from "zod";
import { $ZodType } from "zod/v4/core";
import type { JsonSchema } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import type { CompiledSchema } from "./checked.ts";
import { compileJsonSchema } from "./json-schema.ts";
import { compileZod } from "./zod.ts";

export type Schema = z.core.$ZodType | JsonSchema;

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
