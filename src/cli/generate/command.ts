import { Command, Option } from "commander";
import { note, print } from "../output.ts";
import { FORMATS, type GenerateOptions, type GenerateResult, lineOf } from "./options.ts";

type Flags = Omit<GenerateOptions, "sources"> & { json?: boolean };

const PROGRESS_INTERVAL_MS = 1_000;

export function generateCommand(): Command {
  return new Command("generate")
    .description("turn exported functions and class methods into a service")
    .argument("<sources...>", "TypeScript files, or folders of them")
    .option("--prefix <text>", "take only the functions whose names start with this")
    .option("--out <file>", "the module to write (default: tools/<name>.generated.ts)")
    .option("--name <name>", "the service's name (default: from --out, --const or the source)")
    .option("--const <name>", "the export's name (default: the service's name in camel case)")
    .addOption(
      new Option("--format <format>", "list and map hold descriptions only")
        .choices(FORMATS)
        .default("service"),
    )
    .option("--no-list", "do not add the service to tools/index.ts")
    .option("--check", "write nothing, and exit with 1 if the file is missing or out of date")
    .option("--json", "print the result as JSON")
    .action(async (sources: string[], { json, ...flags }: Flags) => {
      const onProgress = progressPrinter();
      const { generate } = await import("./index.ts");
      const result = await generate({ ...flags, sources, onProgress });
      if (!json) noteLeftOut(result);
      if (result.status === "stale") process.exitCode = 1;
      if (result.status === "stale" && !json) {
        note(`${result.file} is missing or out of date. Run this again without --check.`);
      } else print({ json }, { ...result, code: undefined }, summaryOf(result));
    });
}

/** Silent on quick work, then at most a line a second. */
function progressPrinter(): (message: string) => void {
  let last = Date.now();
  return (message) => {
    if (Date.now() - last < PROGRESS_INTERVAL_MS) return;
    last = Date.now();
    note(`${message}…`);
  };
}

function noteLeftOut({ leftOut }: GenerateResult): void {
  const headings = { part: "Served in part:", function: "Left out:" };
  for (const [what, heading] of Object.entries(headings)) {
    const lines = leftOut.filter((each) => each.what === what).map(lineOf);
    if (lines.length > 0) note([heading, ...lines].join("\n  "));
  }
}

function summaryOf({ file, status, tools, listing, exportName }: GenerateResult): string {
  if (status === "unchanged" && listing !== "listed") return `${file} is up to date.`;
  const lines = [
    status === "written" ? `Wrote ${file}:` : `${file} is up to date:`,
    ...tools.map(({ name, effect }) => `  ${effect.padEnd(10)}  ${name}`),
  ];
  if (listing === "listed") lines.push(`Added ${exportName} to tools/index.ts.`);
  if (listing === "unlisted") lines.push(`To serve it, add ${exportName} to your services.`);
  return lines.join("\n");
}
