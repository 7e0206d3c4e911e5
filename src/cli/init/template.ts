import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as jsonc from "jsonc-morph";
import { pathFrom } from "../files.ts";

const PACKAGE_ROOT = join(import.meta.dirname, "../../..");

/** The user's part of a clone. `files` in package.json ships each of these. */
const PATHS = [
  "worker.ts",
  "tools",
  "agents",
  "test/worker.ts",
  "test/tools",
  "test/tsconfig.json",
  "wrangler.toml",
  "vitest.config.ts",
  "tsconfig.json",
  "biome.json",
  "scripts/ensure-node.mjs",
  ".dev.vars.example",
  ".nvmrc",
  ".github/workflows/ci.yml",
];

/** The clone's files by path, as they are in a project named `name` that depends on the package. */
export function templateFiles(name: string): Map<string, string> {
  const adapt: Record<string, (text: string) => string> = {
    "wrangler.toml": (text) => text.replaceAll('name = "toolpost', `name = "${name}`),
    "tsconfig.json": withoutLibrary,
  };
  const paths = PATHS.flatMap((path) => filesAt(PACKAGE_ROOT, path));
  return new Map(
    paths.map((path) => [path, adapt[path]?.(readPackageFile(path)) ?? readPackageFile(path)]),
  );
}

function withoutLibrary(tsconfig: string): string {
  const root = jsonc.parse(tsconfig);
  const config = root.asObjectOrThrow();
  config.getIfObject("compilerOptions")?.get("paths")?.remove();
  config.get("exclude")?.remove();
  config.get("include")?.setValue(["worker.ts", "tools", "agents"]);
  return root.toString();
}

export function ignoredPatterns(): string[] {
  // npm renames a package's .gitignore when it installs it.
  const path = existsSync(join(PACKAGE_ROOT, ".gitignore")) ? ".gitignore" : ".npmignore";
  return readPackageFile(path).match(/.+/g) ?? [];
}

/** The file at `path`, or the files in that folder, from `root` and with forward slashes. */
export function filesAt(root: string, path: string): string[] {
  const found = statSync(join(root, path), { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found ? [path] : [];
  return readdirSync(join(root, path), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => pathFrom(root, join(entry.parentPath, entry.name)));
}

export function readPackageFile(path: string): string {
  return readFileSync(join(PACKAGE_ROOT, path), "utf8");
}
