// What makes the processes that tests start cheap. They inherit these variables.
import { existsSync, mkdtempSync, rmSync, statfsSync } from "node:fs";
import { root } from "./aliases.ts";

const MEMORY = "/dev/shm";

function hasMemoryDisk() {
  if (!existsSync(MEMORY)) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  return bavail * bsize > 2 ** 31;
}

export default function setup() {
  // Spares each run of the CLI or of Wrangler from compiling it again.
  process.env.NODE_COMPILE_CACHE ??= `${root}node_modules/.cache/node-compile`;
  if (process.env.TMPDIR?.startsWith(MEMORY) || !hasMemoryDisk()) return;
  // workerd keeps storage in the temporary folder, and waits for the disk at every commit.
  const folder = mkdtempSync(`${MEMORY}/toolpost-`);
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
