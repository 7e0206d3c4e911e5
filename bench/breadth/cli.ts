import { equal } from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { median } from "../harness/measure.ts";
import { root, scratch } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";

const CLI = join(root, "src/cli/main.ts");

const REPORTER = join(import.meta.dirname, "report-usage.ts");

export function printCliCosts(): void {
  const rows = [
    ["`node` with nothing to do", ...costOf(["--eval", ""], root)],
    ["`toolpost --help`", ...costOf([CLI, "--help"], root)],
    ...[200, 2000].map((count) => [
      `\`toolpost generate\` on ${count} functions`,
      ...costOf([CLI, "generate", "shop.ts", "--no-list", "--json"], projectWith(count), (out) =>
        equal(JSON.parse(out).tools.length, count),
      ),
    ]),
  ];
  printTable("The CLI, run from its source", ["command", "CPU ms", "peak memory, MB"], rows);
}

function costOf(args: string[], cwd: string, check?: (stdout: string) => void): number[] {
  const usages = [1, 2, 3].map((): { cpuMs: number; peakMb: number } => {
    const options = { cwd, encoding: "utf8" } as const;
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      ["--import", REPORTER, ...args],
      options,
    );
    equal(status, 0, stdout + stderr);
    check?.(stdout);
    return JSON.parse(stderr.trim().split("\n").at(-1) as string);
  });
  return [median(usages.map(({ cpuMs }) => cpuMs)), median(usages.map(({ peakMb }) => peakMb))];
}

function projectWith(count: number): string {
  const folder = scratch();
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  const functions = Array.from(
    { length: count },
    (_, index) => `
export interface Item${index} { id: string; tags: string[]; state: "new" | "sold" }
/**
 * Find items of kind ${index}.
 * @effect read
 */
export function find${index}(like: Item${index}, limit = 10): Item${index}[] {
  return [like].slice(0, limit);
}`,
  );
  writeFileSync(join(folder, "shop.ts"), functions.join("\n"));
  return folder;
}
