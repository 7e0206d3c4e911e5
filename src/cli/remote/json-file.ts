import { isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import * as z from "zod";
import { messageOf } from "../../errors.ts";

/** Reads and checks a JSON file. Errors name the file and never quote it: it may hold secrets. */
export async function parseJsonFile<Value>(path: string, schema: z.ZodType<Value>): Promise<Value> {
  if (!existsSync(path)) throw new Error(`There is no ${path}.`);
  const bytes = await readFile(path);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error(`${path} must be saved as UTF-8.`);
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    const reason = messageOf(error).replace(/, (\.\.\.)?".*/s, "");
    throw new Error(`${path} is not JSON (no comments, no trailing commas): ${reason}`);
  }
  return checked(path, schema, json);
}

export function checked<Value>(where: string, schema: z.ZodType<Value>, json: unknown): Value {
  const { data, error } = schema.safeParse(json);
  if (error) throw new Error(`${where} cannot be used:\n${z.prettifyError(error)}`);
  return data;
}
