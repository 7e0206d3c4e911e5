import { join } from "node:path";
import type { Command } from "commander";
import { readDevVars } from "./dev-vars.ts";
import { readText } from "./files.ts";

export interface TargetOptions {
  url?: string;
  key?: string;
}

export interface Target {
  /** The Worker's URL, without a trailing slash. */
  url: string;
  /** Absent when none was found, which suits a Worker with `auth: "none"`. */
  key?: string;
}

/** Holds the URL of the server that `npm run dev` started, for as long as it runs. */
export const DEV_URL_FILE = ".wrangler/toolpost-dev-url";

const WRANGLER_DEV_URL = "http://localhost:8787";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Adds the options that `resolveTarget` reads. */
export function withTargetOptions(command: Command): Command {
  return command
    .option("--url <url>", "the Worker (default: $TOOLPOST_URL, or the local dev server)")
    .option("--key <key>", "its API key (default: $TOOLPOST_KEY, or .dev.vars for a local Worker)");
}

/** Which Worker to talk to, and with which key. The key in `.dev.vars` stays on this machine. */
export async function resolveTarget(options: TargetOptions, root = process.cwd()): Promise<Target> {
  const url = parseUrl(
    options.url ??
      (process.env.TOOLPOST_URL || (await readText(join(root, DEV_URL_FILE))) || WRANGLER_DEV_URL),
  );
  const key =
    options.key ??
    (process.env.TOOLPOST_KEY ||
      (LOOPBACK.test(url.hostname) ? (await readDevVars(root)).ADMIN_KEY : undefined));
  return { url: url.origin + url.pathname.replace(/\/+$/, ""), key: key?.trim() || undefined };
}

function parseUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error(`The Worker's URL must start with https:// or http://, but it is "${text}".`);
}
