// What the project's package.json needs.
import { readFileSync } from "node:fs";
import { installedFile } from "../files.ts";
import type { Plan } from "./plan.ts";
import { TOOL_TESTS_CONFIG } from "./tooling.ts";

type Entries = Record<string, string>;

export interface Manifest {
  name?: string;
  type?: string;
  engines?: Entries;
  scripts?: Entries;
  dependencies?: Entries;
  devDependencies?: Entries;
}

export const TEST_PACKAGES = ["@cloudflare/vitest-plugin", "vitest"];

const NPM_INIT_TEST = /^echo "Error: no test specified"/;
const OLDEST_VITEST = "4.1.0";

/** Of `names`, those that the project has in a version older than the library needs. */
export function outdated(theirs: Manifest, ours: Manifest, names: string[]): string[] {
  const oldest: Entries = { ...rangesOf(ours), vitest: OLDEST_VITEST };
  return names.filter((name) => {
    const path = rangesOf(theirs)[name] && installedFile(".", name, "package.json");
    return path && isOlder(JSON.parse(readFileSync(path, "utf8")).version, oldest[name] ?? "");
  });
}

/** Whether a version is below the start of a range such as `^4.6.7`. */
export function isOlder(version: string, range: string): boolean {
  return version.localeCompare(range.replace(/^\D+/, ""), "en", { numeric: true }) < 0;
}

/** Adds the packages that the project lacks, in the versions that the library is tested with. */
export function addPackages(manifest: Manifest, ours: Manifest, names: string[]): void {
  for (const name of names.filter((name) => !rangesOf(manifest)[name])) {
    const list = ours.dependencies?.[name] ? "dependencies" : "devDependencies";
    const entries = Object.entries({ ...manifest[list], [name]: rangesOf(ours)[name] as string });
    manifest[list] = Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b, "en")));
  }
}

/** Adds these of the clone's scripts, without the steps that concern the library's own source. */
export function addScripts(plan: Plan, manifest: Manifest, ours: Manifest, names: string[]): void {
  const scripts = scriptsOf(manifest);
  for (const name of names) {
    const script = (ours.scripts?.[name] ?? "")
      .replace("node src/cli/main.ts", "toolpost")
      .replace(/ && .*/, "");
    scripts[name] ??= script;
    if (!scripts[name].includes(script))
      plan.todo.push(`Your "${name}" script should run: ${script}`);
  }
}

/** Has `npm test` run the tools' tests under their own configuration, and the rest without them. */
export function addToolTests(plan: Plan, manifest: Manifest): void {
  const scripts = scriptsOf(manifest);
  if (scripts["test:tools"]?.includes(TOOL_TESTS_CONFIG)) return;
  scripts["test:tools"] ??= `vitest run --config ${TOOL_TESTS_CONFIG}`;
  if (scripts.test === undefined) {
    scripts.test = "npm run test:tools --";
  } else if (/^vitest\b[^&|;]*$/.test(scripts.test)) {
    scripts.test = `npm run test:tools && ${scripts.test} --exclude "test/tools/**"`;
    plan.changes.push(`package.json: set the "test" script to: ${scripts.test}`);
  } else {
    plan.todo.push('Have your "test" script leave out test/tools, and run: npm run test:tools');
  }
}

function scriptsOf(manifest: Manifest): Entries {
  manifest.scripts ??= {};
  if (NPM_INIT_TEST.test(manifest.scripts.test ?? "")) delete manifest.scripts.test;
  return manifest.scripts;
}

function rangesOf({ dependencies, devDependencies }: Manifest): Entries {
  return { ...dependencies, ...devDependencies };
}
