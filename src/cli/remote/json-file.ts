import * as z from "zod";
import { messageOf } from "../../api/errors.ts";
import { readText } from "../files.ts";

/** Reads and checks a JSON file. Errors name the file and never quote it: it may hold secrets. */
export async function parseJsonFile<Value>(path: string, schema: z.ZodType<Value>): Promise<Value> {
  const text = await readText(path);
  if (text === undefined) throw new Error(`There is no ${path}.`);
  let json: unknown;
  try {
    json = JSON.parse(text.trim());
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
