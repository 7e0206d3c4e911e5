import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { bundle, wrangler } from "../harness/bundle.ts";
import { median } from "../harness/measure.ts";
import { printTable } from "../harness/report.ts";
import { installPeers, RUNNERS } from "./peers.ts";
import { TOOLPOST } from "./workloads.ts";

export async function size(): Promise<void> {
  await installPeers();
  const rows = [];
  for (const [name, main] of Object.entries({ ...RUNNERS, Toolpost: "worker.ts" })) {
    const code = readFileSync(await bundle(main));
    rows.push([name, code.length / 1e6, gzipSync(code).length / 1e6]);
  }
  printTable("Minified bundle, MB", ["contender", "size", "gzipped"], rows);

  const times = [];
  for (let round = 0; round < 3; round++) times.push(await startUpMs());
  printTable(
    "Start-up, by `wrangler check startup`",
    ["Worker", "ms"],
    [["Toolpost with 500 tools", median(times)]],
  );
}

export async function startUpMs(main = TOOLPOST): Promise<number> {
  const { stdout } = await wrangler(main, ["check", "startup"]);
  const [, ms] = /Active: ([\d.]+) ms/.exec(stdout) ?? [];
  if (!ms) throw new Error(`wrangler printed no start-up time:\n${stdout}`);
  return Number(ms);
}
