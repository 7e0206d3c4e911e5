import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { linesAfter, readText } from "./files.ts";

/** The local secrets in `.dev.vars`; none if the file is missing. */
export async function readDevVars(root: string): Promise<Record<string, string>> {
  const text = (await readText(join(root, ".dev.vars"))) ?? "";
  return parseEnv(text.trimStart()) as Record<string, string>;
}

/** Appends a secret to `.dev.vars`, where the last line for a name wins. */
export async function addDevVar(root: string, name: string, value: string): Promise<void> {
  const path = join(root, ".dev.vars");
  const addition = linesAfter((await readText(path)) ?? "", [`${name}=${value}`]);
  await appendFile(path, addition, { mode: 0o600 });
}
