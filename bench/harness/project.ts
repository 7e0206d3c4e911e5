import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

export const root = join(import.meta.dirname, "../..");

/** The template's settings that change how code runs. Every contender gets the same. */
export const runtime = {
  compatibility_date: "2026-12-01",
  compatibility_flags: ["global_fetch_strictly_public"],
  keep_names: false,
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
