// Measures Toolpost beside a floor and its peers. docs/performance.md has the method.
import { cpus } from "node:os";
import { Argument, Option, program } from "commander";
import { ITEMS } from "./breadth/items/index.ts";
import { breadth, profileBreadth } from "./breadth/run.ts";
import { chat } from "./parts/chat.ts";
import { connections } from "./parts/connections.ts";
import { PROFILES, profile } from "./parts/profiles.ts";
import { release } from "./parts/release.ts";
import { rows } from "./parts/rows.ts";
import { cold, runs } from "./parts/runs.ts";
import { scale } from "./parts/scale.ts";
import { type SearchOptions, search } from "./parts/search.ts";
import { size } from "./parts/size.ts";
import { tools } from "./parts/tools.ts";

interface Options extends SearchOptions {
  profile?: string;
  only?: string[];
}

const PARTS: Record<string, (options: Options) => Promise<void>> = {
  tools,
  runs,
  chat,
  rows,
  size,
  cold,
  release,
  breadth: ({ only }) => breadth(only),
  search,
  scale,
  connections,
};

program
  .name("npm run bench --")
  .addArgument(
    new Argument("[parts...]", "what to measure")
      .choices(Object.keys(PARTS))
      .default(["tools", "runs", "rows", "size"]),
  )
  .addOption(
    new Option("--profile <workload>", "print where Toolpost spends its time instead").choices([
      ...Object.keys(PROFILES),
      "breadth",
    ]),
  )
  .addOption(
    new Option("--only <items...>", "of breadth or release, just these").choices([
      ...Object.keys(ITEMS),
      "cli",
      "warm",
      "first",
    ]),
  )
  .option("--lock <file>", "for search, the lock of an imported API")
  .option("--queries <file>", "for search, labelled queries on which to measure recall")
  .action(async (parts: string[], options: Options) => {
    if (process.platform !== "linux")
      program.error("CPU time is read from /proc, so this needs Linux.");
    if (options.profile === "breadth") return profileBreadth(options.only);
    if (options.profile) return profile(options.profile);
    console.log(`Measured on ${cpus().length} cores of ${cpus()[0]?.model}.\n`);
    for (const part of parts) await PARTS[part]?.(options);
  });

process.on("SIGINT", () => process.exit(130));
await program.parseAsync();
