// Toward models, `a.b_c` and `a_b.c` are both `a_b_c`, and a Worker that has both does not start.
import { readdir, readFile } from "node:fs/promises";
import { aliasOf, CALLS_GET } from "../../api/names.ts";
import type { Kind } from "../../upstream/mcp/connection.ts";
import { readLock, remoteNames } from "./lock-file.ts";

const OBJECT_KEY = /[\w.-]+(?=["']?\s*[:,}])/g;

/** The aliases that `name` cannot have: other remote services' and the built-in tool's. */
export async function takenAliases(name: string, kind: Kind): Promise<Set<string>> {
  const aliases = new Set(kind === "tools" ? [CALLS_GET] : []);
  for (const other of await remoteNames()) {
    if (!canClash(name, other)) continue;
    const lock = await readLock(other);
    for (const key of Object.keys(Reflect.get(lock, kind) ?? {}))
      aliases.add(aliasOf(`${other}.${key}`));
  }
  return aliases;
}

/** Only warnings, from each module's text: a local service may not load outside a Worker. */
export async function localClashes(name: string, tools: string[]): Promise<string[]> {
  const remotes = await remoteNames();
  const warnings: string[] = [];
  for (const file of await readdir("tools")) {
    const other = /^(.+)\.[jt]s$/.exec(file)?.[1];
    if (!other || !canClash(name, other) || remotes.includes(other)) continue;
    const keys = (await readFile(`tools/${file}`, "utf8")).match(OBJECT_KEY) ?? [];
    const aliases = new Set(keys.map((key) => aliasOf(`${other}.${key}`)));
    for (const tool of tools) {
      const alias = aliasOf(`${name}.${tool}`);
      if (!aliases.has(alias)) continue;
      warnings.push(
        `${name}.${tool} and a tool in tools/${file} seem both to be ${alias}, which stops the ` +
          `Worker. Rename yours, or leave this one out with "toolpost sync ${name} --tools".`,
      );
    }
  }
  return warnings;
}

function canClash(name: string, other: string): boolean {
  return other.startsWith(`${name}_`) || name.startsWith(`${other}_`);
}
