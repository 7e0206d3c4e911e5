// Measures Toolpost beside a floor and its peers. docs/performance.md has the method.
import { cpus } from "node:os";
import { Argument, Option, program } from "commander";
import { ITEMS } from "./breadth/items.ts";
import { breadth } from "./breadth/run.ts";
import { PROFILES, profile } from "./parts/profiles.ts";
import { rows } from "./parts/rows.ts";
import { cold, runs } from "./parts/runs.ts";
import { size } from "./parts/size.ts";
import { tools } from "./parts/tools.ts";

const PARTS: Record<string, (only?: string[]) => Promise<void>> = {
  tools,
  runs,
  rows,
  size,
  cold,
  breadth,
};

program
  .name("npm run bench --")
  .addArgument(
    new Argument("[parts...]", "what to measure")
      .choices(Object.keys(PARTS))
      .default(["tools", "runs", "rows", "size"]),
  )
  .addOption(
    new Option("--profile <workload>", "print where Toolpost spends its time instead").choices(
      Object.keys(PROFILES),
    ),
  )
  .addOption(
    new Option("--only <items...>", "of breadth, just these").choices([
      ...Object.keys(ITEMS),
      "cli",
    ]),
  )
  .action(async (parts: string[], options: { profile?: string; only?: string[] }) => {
    if (process.platform !== "linux")
      program.error("CPU time is read from /proc, so this needs Linux.");
    if (options.profile) return profile(options.profile);
    console.log(`Measured on ${cpus().length} cores of ${cpus()[0]?.model}.\n`);
    for (const part of parts) await PARTS[part]?.(options.only);
  });

process.on("SIGINT", () => process.exit(130));
await program.parseAsync();
