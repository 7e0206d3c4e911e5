import { join } from "node:path";
import type { Command } from "commander";
import { isLoopback } from "../util/urls.ts";
import { readDevVars } from "./dev-vars.ts";
import { readText } from "./files.ts";

export interface TargetOptions {
  url?: string;
  key?: string;
  basePath?: string;
}

export interface Target {
  /** The Worker's URL, without a trailing slash. */
  url: string;
  /** Absent when none was found, which suits a Worker with `auth: "none"`. */
  key?: string;
  basePath?: string;
}

/** What `npm run dev` keeps in `DEV_SERVER_FILE` for as long as it runs. */
export interface DevServer {
  url: string;
  basePath?: string;
  /** Wrangler's `--env`, which may have secrets of its own. */
  env?: string;
}

export const DEV_SERVER_FILE = ".wrangler/toolpost-dev.json";

const PLAIN_WRANGLER_DEV: DevServer = { url: "http://localhost:8787" };

/** Adds the options that `resolveTarget` reads. */
export function withTargetOptions(command: Command): Command {
  return command
    .option("--url <url>", "the Worker (default: $TOOLPOST_URL, or the local dev server)")
    .option("--key <key>", "its API key (default: $TOOLPOST_KEY, or .dev.vars for a local Worker)");
}

/** Which Worker to talk to, and with which key. The key in `.dev.vars` stays on this machine. */
export async function resolveTarget(options: TargetOptions, root = process.cwd()): Promise<Target> {
  const named = options.url ?? (process.env.TOOLPOST_URL || undefined);
  const server = named === undefined ? await devServer(root) : { url: named };
  const url = parseUrl(server.url);
  const key =
    options.key ??
    (process.env.TOOLPOST_KEY ||
      (isLoopback(url) ? (await readDevVars(root, server.env)).ADMIN_KEY : undefined));
  return {
    url: workerUrl(url),
    key: key?.trim() || undefined,
    basePath: options.basePath ?? server.basePath,
  };
}

/** The part of a URL that names a Worker, without credentials, a query or the console's `#key`. */
export function workerUrl(url: URL): string {
  return url.origin + url.pathname.replace(/\/+$/, "");
}

async function devServer(root: string): Promise<DevServer> {
  const saved = await readText(join(root, DEV_SERVER_FILE));
  return saved ? JSON.parse(saved) : PLAIN_WRANGLER_DEV;
}

function parseUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error(`The Worker's URL must start with https:// or http://, but it is "${text}".`);
}
