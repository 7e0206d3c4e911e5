// Checks the imports of ./src, type imports and import() included, as the compiler resolves them.
import { execFileSync } from "node:child_process";
import { globSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { join } from "node:path";

/** A folder imports only from itself and from the lines below its own. */
const ORDER = [
  ["testing", "cli"],
  ["index.ts", "worker.ts"],
  ["serve", "console"],
  ["executor"],
  ["sessions"],
  ["directory", "upstream"],
  ["objects"],
  ["runs"],
  ["calls", "models"],
  ["search"],
  ["catalog"],
  ["schema", "auth", "client"],
  ["telemetry", "room"],
  ["api"],
  ["util"],
];
/** Adapters reach these only through the executor. */
const CLOSED = { serve: ["sessions", "directory", "objects"] };

const partOf = (file) => file.match(/^src\/([^/]+)/)?.[1];
const lineOf = (file) => ORDER.findIndex((line) => line.includes(partOf(file)));

const files = globSync("src/**/*.{ts,tsx}")
  .map((file) => file.replaceAll("\\", "/"))
  .sort();
const imports = readImports();
const problems = [
  ...files.filter((file) => lineOf(file) < 0).map((file) => `${file} has no place in the order.`),
  ...files.flatMap((from) =>
    [...imports.get(from)]
      .filter((to) => !mayImport(from, to))
      .map((to) => `${from} may not import ${to}.`),
  ),
  ...cycles().map((cycle) => `A cycle: ${cycle.join(" → ")}`),
];
if (problems.length > 0) {
  console.error([...problems, "The order is in scripts/check-imports.mjs."].join("\n"));
  process.exitCode = 1;
}

function mayImport(from, to) {
  if (partOf(from) === partOf(to) || (from === "src/index.ts" && to === "src/worker.ts"))
    return true;
  // What lies outside src/, such as the user's tools/ and agents/, is on no line.
  return lineOf(to) > lineOf(from) && !CLOSED[partOf(from)]?.includes(partOf(to));
}

/** The project's files that each source file imports. */
function readImports() {
  const tsc = join(findPackageJSON("typescript", import.meta.url), "../bin/tsc");
  const flags = "--ignoreConfig --listFilesOnly --explainFiles --module preserve --jsx preserve";
  const listing = execFileSync(process.execPath, [tsc, ...flags.split(" "), ...files], {
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  const imports = new Map(files.map((file) => [file, new Set()]));
  // Each file's name is followed by indented lines that say who brought it in.
  for (const entry of listing.split(/\r?\n(?! )/)) {
    const [file] = entry.split(/\r?\n/);
    if (file.includes("node_modules/")) continue;
    for (const [, from] of entry.matchAll(/Imported via .* from file '(.+?)'/g)) {
      imports.get(from)?.add(file);
    }
  }
  return imports;
}

function cycles() {
  const seen = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file]];
    if (seen.has(file)) return [];
    seen.add(file);
    return [...(imports.get(file) ?? [])].flatMap((next) => visit(next, [...path, file]));
  };
  return files.flatMap((file) => visit(file, []));
}
