// Measures Toolpost beside a floor and its peers. docs/performance.md has the method.
import { cpus } from "node:os";
import { Argument, Option, program } from "commander";
import { PROFILES, profile } from "./parts/profiles.ts";
import { rows } from "./parts/rows.ts";
import { runs } from "./parts/runs.ts";
import { size } from "./parts/size.ts";
import { tools } from "./parts/tools.ts";

const PARTS = { tools, runs, rows, size };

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
  .action(async (parts: (keyof typeof PARTS)[], options: { profile?: string }) => {
    if (process.platform !== "linux")
      program.error("CPU time is read from /proc, so this needs Linux.");
    if (options.profile) return profile(options.profile);
    console.log(`Measured on ${cpus().length} cores of ${cpus()[0]?.model}.\n`);
    for (const part of parts) await PARTS[part]();
  });

process.on("SIGINT", () => process.exit(130));
await program.parseAsync();
