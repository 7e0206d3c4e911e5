// This folder runs on Node 20 too, since it writes the script that finds a newer one.
import { existsSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { lineEndingOf, linesAfter, parseJson, readText } from "../files.ts";
import { print } from "../output.ts";
import { format } from "../source.ts";
import { addToWorker, SET_UP, TEST_WORKER } from "./existing-worker.ts";
import {
  addPackages,
  addScripts,
  addToolTests,
  isOlder,
  type Manifest,
  outdated,
  TEST_PACKAGES,
} from "./manifest.ts";
import { Plan } from "./plan.ts";
import { filesAt, ignoredPatterns, readPackageFile, templateFiles } from "./template.ts";
import {
  completeTsconfig,
  hasOwnVitestConfig,
  TOOL_TESTS_CONFIG,
  toolTestsConfig,
} from "./tooling.ts";
import { hasObjects, readWranglerConfig, type WranglerConfig } from "./wrangler.ts";

const TOOLCHAIN = ["@biomejs/biome", "@cloudflare/workers-types", "@types/node", "typescript"];
const USERS_CODE = /^(worker\.ts|tools\/|agents\/|test\/tools\/)/;
const ENSURE_NODE = "scripts/ensure-node.mjs";

export async function init(options: { json?: boolean }): Promise<void> {
  const saved = await readText("package.json");
  if (saved === undefined)
    throw new Error(
      "There is no package.json here. Run init in the root of a project that has toolpost installed.",
    );
  const theirs = (parseJson(saved, "package.json") ?? {}) as Manifest;
  if (!theirs.dependencies?.toolpost && !theirs.devDependencies?.toolpost) {
    throw new Error(
      "package.json here does not depend on toolpost. Install its tarball or git URL first. " +
        "A clone needs no init.",
    );
  }
  const ours: Manifest = JSON.parse(readPackageFile("package.json"));
  const manifest = structuredClone(theirs);
  const plan = new Plan();

  const old = outdated(theirs, ours, ["zod", "wrangler", ...TEST_PACKAGES]);
  if (old.length > 0) {
    const latest = old.map((name) => `${name}@latest`).join(" ");
    plan.todo.push(`Toolpost needs newer packages. Run \`npm install ${latest}\`, then init again`);
  }
  const config = await readWranglerConfig();
  const hasOwnWorker = config && (existsSync(SET_UP) || !hasObjects(config.data));
  if (hasOwnWorker) await planForWorker(plan, manifest, ours, config, old);
  else await planTemplate(plan, manifest, ours, config);

  await planIgnores(plan, hasOwnWorker ? /^!?\.(dev\.vars|env|wrangler|node)/ : /./);
  if (!isDeepStrictEqual(manifest, theirs))
    plan.files.set("package.json", inStyleOf(saved, manifest));
  await plan.write();

  const { kept, changes, todo } = plan;
  const written = [...plan.files.keys()];
  format(".", written);
  const dev = hasOwnWorker ? "npm run toolpost -- dev" : "npm run dev";
  const parts = [
    listOf("Wrote:", written),
    listOf("Changes to your files:", changes),
    listOf("Left for you to do:", todo),
    `Next: npm install && npm test && ${dev}`,
  ];
  print(options, { written, kept, changes, todo }, parts.filter(Boolean).join("\n\n"));
}

/** A project with no Worker of its own gets the clone's files. */
async function planTemplate(
  plan: Plan,
  manifest: Manifest,
  ours: Manifest,
  config: WranglerConfig | undefined,
): Promise<void> {
  const wranglerConfig = config?.path ?? "wrangler.toml";
  // With no code yet, "commonjs" is only the placeholder that `npm init` writes.
  if (!hasCode()) manifest.type = "module";
  manifest.engines = { ...ours.engines, ...manifest.engines };
  addPackages(manifest, ours, ["zod", "wrangler", ...TEST_PACKAGES, ...TOOLCHAIN]);
  addScripts(plan, manifest, ours, ["prepare", "dev", "deploy", "toolpost", "lint", "types"]);

  const files = templateFiles(workerName(manifest.name ?? basename(process.cwd())));
  const vitestConfig = files
    .get("vitest.config.ts")
    ?.replaceAll("wrangler.toml", wranglerConfig) as string;
  files.delete("vitest.config.ts");
  if (hasOwnVitestConfig()) {
    files.set(TOOL_TESTS_CONFIG, toolTestsConfig("test/worker.ts", wranglerConfig));
    addToolTests(plan, manifest);
  } else {
    // Vitest's plugin cannot be loaded from CommonJS.
    files.set(`vitest.config.${manifest.type === "module" ? "ts" : "mts"}`, vitestConfig);
    addScripts(plan, manifest, ours, ["test", "test:tools"]);
  }
  // A second file of either kind would hide the first, or be hidden by it.
  if (wranglerConfig !== "wrangler.toml") files.delete("wrangler.toml");
  if (existsSync("biome.jsonc")) files.delete("biome.json");

  // A project that is set up already may have changed or deleted these on purpose.
  for (const path of files.keys()) if (config && USERS_CODE.test(path)) files.delete(path);

  for (const [path, text] of files) plan.create(path, text);
  for (const path of plan.kept) {
    if ((await readText(path).catch(() => undefined)) === files.get(path)) continue;
    plan.todo.push(`Compare your ${path} with the one in node_modules/toolpost`);
  }
  await completeTsconfig(plan);
}

/** An existing Worker keeps its own scripts, linter and deploy, and gets none of the examples. */
async function planForWorker(
  plan: Plan,
  manifest: Manifest,
  ours: Manifest,
  config: WranglerConfig,
  old: string[],
): Promise<void> {
  const can = { useZod: !old.includes("zod"), test: !old.includes("vitest") };
  const entry = await addToWorker(plan, config, can);
  await completeTsconfig(plan, entry);
  addPackages(manifest, ours, ["zod", "wrangler", ...(can.test ? TEST_PACKAGES : [])]);
  addScripts(plan, manifest, ours, ["toolpost"]);
  if (can.test) {
    plan.create(TOOL_TESTS_CONFIG, toolTestsConfig(TEST_WORKER, config.path));
    addToolTests(plan, manifest);
  }
  if (isOlder(process.versions.node, ours.engines?.node ?? "")) {
    plan.create(ENSURE_NODE, readPackageFile(ENSURE_NODE));
    addScripts(plan, manifest, ours, ["prepare"]);
  }
}

async function planIgnores(plan: Plan, wanted: RegExp): Promise<void> {
  const text = (await readText(".gitignore")) ?? "";
  const present = text.split(/[\r\n]/).map((line) => line.trim());
  // The project may well be installed from a tarball that it keeps.
  const missing = ignoredPatterns().filter(
    (line) => wanted.test(line) && !present.includes(line) && line !== "*.tgz",
  );
  if (missing.length > 0) plan.files.set(".gitignore", text + linesAfter(text, missing));
}

function hasCode(): boolean {
  return readdirSync(".")
    .filter((name) => name !== "node_modules" && !name.startsWith("."))
    .some((name) => filesAt(".", name).some((path) => /\.[jt]sx?$/.test(path)));
}

/** Cloudflare takes lowercase letters, digits and dashes. Room is left for a resource's suffix. */
function workerName(project: string): string {
  const name = project.toLowerCase().replace(/[^a-z\d]+/g, "-");
  return name.slice(0, 48).replace(/^-|-$/g, "") || "toolpost";
}

function inStyleOf(saved: string, manifest: Manifest): string {
  const indent = /^[ \t]+(?=")/m.exec(saved)?.[0] ?? "  ";
  return `${JSON.stringify(manifest, null, indent)}\n`.replaceAll("\n", lineEndingOf(saved));
}

function listOf(heading: string, items: string[]): string {
  return items.length > 0 ? [heading, ...items].join("\n").replaceAll("\n", "\n  ") : "";
}
