// Measures `toolpost import` on real documents. docs/performance.md has the figures.
import { program } from "commander";
import { corpus } from "./corpus.ts";
import { github } from "./github.ts";
import { install } from "./outside.ts";
import { requests } from "./requests.ts";

program.name("node bench/openapi/run.ts").hook("preAction", install);
program
  .command("corpus")
  .requiredOption("--seed <text>", "decides which documents are drawn")
  .option("--count <documents>", "how many to take", Number, 200)
  .action(corpus);
program.command("requests").option("--only <api>", "GitHub, Stripe or Jira").action(requests);
program.command("github").action(github);

process.on("SIGINT", () => process.exit(130));
await program.parseAsync();
