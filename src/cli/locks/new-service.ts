// The files of a service that comes from a lock: tools/<name>.ts, its lock, and its entry in the list.
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { PLACEHOLDER } from "../../upstream/endpoint.ts";
import type { Address } from "../../upstream/lock.ts";
import { listService } from "../listing.ts";
import { checkServiceName, exportNameOf } from "../names.ts";
import { format } from "../source.ts";
import { type AnyLock, lockPathOf, writeLock } from "./lock-file.ts";

export interface NewService {
  /** What its module exports it as. */
  identifier: string;
  files: string[];
  /** Writes the files, and says so. */
  write(lock: AnyLock, moduleText: string): Promise<string>;
}

/** Throws, before anything is written, if the service cannot be added. Its module imports `taken`. */
export async function planService(name: string, taken: string[]): Promise<NewService> {
  checkServiceName(name);
  const file = `tools/${name}.ts`;
  const files = [file, lockPathOf(name)];
  const existing = files.find((path) => existsSync(path));
  if (existing) {
    throw new Error(`${existing} exists. Choose another name, or update it with "toolpost sync".`);
  }
  const entry = { name: exportNameOf(name, taken), file };
  await listService(process.cwd(), entry, { dryRun: true });
  return {
    identifier: entry.name,
    files,
    async write(lock, moduleText) {
      await writeLock(name, lock);
      await writeFile(file, moduleText);
      format(process.cwd(), [file]);
      await listService(process.cwd(), entry);
      return `Wrote ${files.join(" and ")}, and listed ${entry.name} in tools/index.ts.`;
    },
  };
}

/** The names of an address's `{{SECRET}}`s. */
export function secretsOf({ url, headers, query }: Address): string[] {
  const found = JSON.stringify([url, headers, query]).matchAll(PLACEHOLDER);
  return [...new Set(Array.from(found, ([, name = ""]) => name))];
}

export function adviceOnSecret(secret: string): string {
  return `A deployed Worker needs: npx wrangler secret put ${secret}`;
}

/** A tool's name as a key in a module. A name is safe there: letters, digits and `_.-`. */
export function keyOf(tool: string): string {
  return /^[A-Za-z_]\w*$/.test(tool) ? tool : `"${tool}"`;
}
