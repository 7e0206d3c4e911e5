import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { digestOf } from "../../util/hash.ts";
import { readDevVars } from "../dev-vars.ts";
import { checked, readJson } from "../files.ts";
import { note } from "../output.ts";

/** The name of the server in a file that has only one, at its top level. */
const SINGLE = "server";

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const entrySchema = z.object({
  command: z.string().trim().min(1),
  args: z.array(scalar).nullish(),
  env: z.record(z.string(), scalar).nullish(),
  cwd: z.string().nullish(),
});
const serversSchema = z.record(z.string(), z.looseObject({})).optional();
const fileSchema = z.looseObject({ mcpServers: serversSchema });

/** How to start one stdio server, with variables filled in. */
export interface Launch {
  name: string;
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  /** The command line as the file has it, which is the same on every machine and has no secret. */
  written: string[];
}

/** The stdio servers of a `.mcp.json`: those in `names`, or all. */
export async function readLaunches(path: string, names: string[]): Promise<Launch[]> {
  const file = checked(path, fileSchema, await readJson(path));
  const entries = file.mcpServers ?? ("command" in file ? { [SINGLE]: file } : {});
  const unknown = names.find((name) => !Object.hasOwn(entries, name));
  if (unknown !== undefined) {
    throw new Error(
      `${path} has no server "${unknown}". It has: ${Object.keys(entries).join(", ")}.`,
    );
  }
  const variables = { ...(await readDevVars(process.cwd())), ...process.env };

  const launches = Object.entries(entries).flatMap(([name, entry]): Launch[] => {
    if (names.length > 0 ? !names.includes(name) : entry.disabled === true) return [];
    if ("url" in entry && !("command" in entry)) {
      note(`Skipped ${name}: it has a URL, so "toolpost add" can use it directly.`);
      return [];
    }
    const where = `"${name}" in ${path}`;
    const fill = (text: string): string =>
      text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_match, variable: string, fallback?: string) => {
        const value = variables[variable] || fallback;
        if (value === undefined) throw new Error(`${where} uses ${variable}, which is not set.`);
        return value;
      });
    const { command, args, env, cwd } = checked(where, entrySchema, entry);
    const launch = {
      name,
      command: fill(command),
      args: (args ?? []).map(fill),
      env: Object.fromEntries(Object.entries(env ?? {}).map(([key, text]) => [key, fill(text)])),
      cwd: resolve(dirname(path), fill(cwd ?? ".")),
      written: [command, ...(args ?? [])],
    };
    if (!existsSync(launch.cwd)) throw new Error(`The cwd of ${where} does not exist.`);
    return [launch];
  });
  if (launches.length > 0) return launches;
  throw new Error(`${path} has no stdio server: a "command" at its top, or under "mcpServers".`);
}

/** Covers the command line and each file that it names, as `server.js` or `--config=a.json`. */
export async function digestOfLaunch({ command, args, cwd, written }: Launch): Promise<string> {
  const named = [
    command.includes("/") ? command : "",
    ...args.map((arg) => arg.replace(/^-[^=]*=/, "")),
  ];
  const files = await Promise.all(named.map((path) => digestOfFile(resolve(cwd, path))));
  return digestOf({ written, files });
}

async function digestOfFile(path: string): Promise<string | null> {
  if (!existsSync(path) || !statSync(path).isFile()) return null;
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return hash.digest("hex");
}
