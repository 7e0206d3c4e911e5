import { exec } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { root } from "../harness/project.ts";

export const RUNNERS = {
  Toolpost: "bench/workers/toolpost.ts",
  floor: "bench/workers/floor-run.ts",
  "`@openai/agents`": "bench/peers/openai-agents.ts",
  "`@cloudflare/think`": "bench/peers/think.ts",
};

export async function installPeers(): Promise<void> {
  const cwd = join(root, "bench/peers");
  if (existsSync(join(cwd, "node_modules/.package-lock.json"))) return;
  console.error("Installing the peers in bench/peers…");
  await promisify(exec)("npm ci --no-audit --no-fund", { cwd });
}
