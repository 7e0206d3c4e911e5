import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unstable_readConfig } from "wrangler";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

export const root = join(import.meta.dirname, "../..");

const shipped = unstable_readConfig({ config: join(root, "wrangler.toml") });

/** The settings of wrangler.toml that change how code runs. Every contender gets the same. */
export const runtime = {
  compatibility_date: shipped.compatibility_date as string,
  compatibility_flags: shipped.compatibility_flags as string[],
  keep_names: shipped.keep_names as boolean | undefined,
};

/** A new folder, which is removed when the process ends. */
export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "toolpost-bench-"));
  folders.push(folder);
  return folder;
}

const folders: string[] = [];

process.on("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});
