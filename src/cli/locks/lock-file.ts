import { readdir, rename, writeFile } from "node:fs/promises";
import * as z from "zod";
import { LOCK_VERSION } from "../../upstream/lock.ts";
import type { Lock } from "../../upstream/mcp/lock.ts";
import type { OpenApiLock } from "../../upstream/openapi/lock.ts";
import { canonicalJson } from "../../util/json.ts";
import { printable } from "../../util/printing.ts";
import { checked, readJson } from "../files.ts";

export type AnyLock = Lock | OpenApiLock;

const LOCK_SUFFIX = ".lock.json";

const texts = z.record(z.string(), z.string()).optional();
const entries = z.record(z.string(), z.looseObject({ digest: z.string() }));
const mcpSchema = z.looseObject({
  lockVersion: z.literal(LOCK_VERSION),
  url: z.string(),
  headers: texts,
  query: texts,
  only: z.array(z.string()).optional(),
  server: z.looseObject({ name: z.string(), version: z.string() }),
  tools: entries,
  prompts: entries,
});
const openApiSchema = mcpSchema
  .omit({ prompts: true })
  .extend({ openapi: z.string(), tools: z.record(z.string(), z.looseObject({})) });

export function lockPathOf(name: string): string {
  return `tools/${name}${LOCK_SUFFIX}`;
}

/** The services that have a lock in tools/. */
export async function remoteNames(): Promise<string[]> {
  const files = await readdir("tools").catch(() => {
    throw new Error("There is no tools/ folder here. Run this in the project's root.");
  });
  const locks = files.filter((file) => file.endsWith(LOCK_SUFFIX));
  return locks.map((file) => file.slice(0, -LOCK_SUFFIX.length)).sort();
}

export async function readLock(name: string): Promise<AnyLock> {
  const path = lockPathOf(name);
  const lock = await readJson(path);
  const schema = "openapi" in Object(lock) ? openApiSchema : mcpSchema;
  return checked<unknown>(path, schema, lock) as AnyLock;
}

/** Keys are sorted below the top level, so that a diff shows only what changed. */
export async function writeLock(name: string, lock: AnyLock): Promise<void> {
  const { lockVersion, url, headers, only, server, tools, prompts, ...rest } = JSON.parse(
    canonicalJson(lock),
  );
  const ordered = { lockVersion, url, headers, only, ...rest, server, tools, prompts };
  const text = JSON.stringify(ordered, null, 2);
  const path = lockPathOf(name);
  await writeFile(`${path}.tmp`, `${printable(text)}\n`);
  await rename(`${path}.tmp`, path);
}
