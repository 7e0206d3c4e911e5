import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve, sep } from "node:path";
import type { ZodType } from "zod";
import { LossyJsonError } from "../util/json.ts";

/** A file's text, byte order mark included, or `undefined` if there is no such file. */
export async function readText(path: string): Promise<string | undefined> {
  const text = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
    return undefined;
  });
  // Writing such a file back would damage it.
  if (/[\0\uFFFD]/.test(text ?? "")) throw new Error(`${path} is not UTF-8. Save it as UTF-8.`);
  return text;
}

/** The line ending that `text` uses, for lines that are added to it. */
export function lineEndingOf(text: string): string {
  return /\r\n|\r|\n/.exec(text)?.[0] ?? "\n";
}

/** What to append to `text` so that `lines` follow it, each on a line of its own. */
export function linesAfter(text: string, lines: string[]): string {
  const eol = lineEndingOf(text);
  return (/[^\r\n\uFEFF]$/.test(text) ? eol : "") + lines.map((line) => line + eol).join("");
}

/** Parses JSON as an editor may have saved it. The error never quotes it: it may hold secrets. */
export function parseJson(
  text: string,
  source: string,
  parse: (text: string) => unknown = JSON.parse,
): unknown {
  try {
    return parse(text.trim());
  } catch (error) {
    if (error instanceof LossyJsonError)
      throw new Error(`${source} cannot be sent: ${error.message}`);
    const reason = (error as Error).message.replace(/, (\.\.\.)?".*/s, "");
    throw new Error(`${source} is not JSON (no comments, no trailing commas): ${reason}`);
  }
}

export async function readJson(path: string, parse?: (text: string) => unknown): Promise<unknown> {
  const text = await readText(path);
  if (text === undefined) throw new Error(`There is no file ${path}.`);
  return parseJson(text, path, parse);
}

/** `value`, if it fits `schema`. `source` names it in the error. */
export function checked<Value>(source: string, schema: ZodType<Value>, value: unknown): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) => `\n  ${path.join(".")}: ${message}`);
  throw new Error(`${source} cannot be used:${problems.join("")}`);
}

/** A file of a package that the project at `root` has installed, if it has. */
export function installedFile(root: string, name: string, path: string): string | undefined {
  const folders = createRequire(resolve(root, "package.json")).resolve.paths(name) ?? [];
  return folders.map((folder) => join(folder, name, path)).find(existsSync);
}

export function wranglerBin(): string {
  const bin = installedFile(".", "wrangler", "bin/wrangler.js");
  if (!bin) throw new Error("Wrangler is not installed in this folder. Run `npm install` first.");
  return bin;
}

/** A relative path, with forward slashes on every system. */
export function pathFrom(folder: string, file: string): string {
  return relative(folder, file).replaceAll(sep, "/");
}

/** What the module `importer` writes to import `file`. */
export function importPath(importer: string, file: string): string {
  const path = pathFrom(dirname(importer), file);
  return path.startsWith("../") ? path : `./${path}`;
}

/** The file in this folder that wrangler would read. */
export function findWranglerConfig(): string | undefined {
  return ["wrangler.json", "wrangler.jsonc", "wrangler.toml"].find(existsSync);
}
