import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual, parseEnv } from "node:util";
import { linesAfter, readText } from "./files.ts";

type Vars = Record<string, string>;

/** The file that wrangler reads local secrets from. It ignores `.env` once there is a `.dev.vars`. */
export function devVarsPath(root: string, env?: string): string {
  const names = [...(env ? [`.dev.vars.${env}`] : []), ".dev.vars", ".env.local", ".env"];
  return names.map((name) => join(root, name)).find(existsSync) ?? join(root, ".dev.vars");
}

/** The local secrets in `.dev.vars`; none if the file is missing. */
export function readDevVars(root: string, env?: string): Promise<Vars> {
  return readVars(devVarsPath(root, env));
}

export async function readVars(path: string): Promise<Vars> {
  return parseVars((await readText(path)) ?? "");
}

/** Sets one variable in a dotenv file and keeps every other byte, or throws and changes nothing. */
export async function setVar(path: string, name: string, value: string): Promise<void> {
  const before = (await readText(path)) ?? "";
  const written = /^[\w-]*$/.test(value) ? value : `'${value}'`;
  const assignment = new RegExp(
    String.raw`^(\uFEFF?[ \t]*(?:export[ \t]+)?${name}[ \t]*=)(?:[ \t]*(['"\x60])[^]*?\2|[^#\r\n]*[^#\s])?`,
    "gm",
  );
  const after = assignment.test(before)
    ? before.replace(assignment, (_match, start: string) => start + written)
    : before + linesAfter(before, [`${name}=${written}`]);

  if (!isDeepStrictEqual(parseVars(after), { ...parseVars(before), [name]: value })) {
    throw new Error(`${path} cannot be edited safely. Set this in it: ${name}=${written}`);
  }
  await writeFile(path, after, { mode: 0o600 });
}

function parseVars(text: string): Vars {
  return { ...(parseEnv(text.trimStart().replace(/\r\n?/g, "\n")) as Vars) };
}
