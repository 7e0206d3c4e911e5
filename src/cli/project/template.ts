import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathFrom } from "../files.ts";
import type { Manifest } from "./manifest.ts";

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

export function packageManifest(): Manifest {
  return JSON.parse(read("package.json"));
}

/** The clone's files by path, as they are in a project named `name` that depends on the package. */
export function templateFiles(name: string): Map<string, string> {
  const adapt: Record<string, (text: string) => string> = {
    "wrangler.toml": (text) => text.replaceAll('name = "toolpost', `name = "${name}`),
    "tsconfig.json": (text) =>
      text
        .replace(/,\s*"paths": \{[^}]*\}/, "")
        .replace(/,\s*"exclude": \[[^\]]*\]/, "")
        .replace(/,\s*"(src|examples)"/g, ""),
  };
  const paths = PATHS.flatMap((path) => filesAt(PACKAGE_ROOT, path));
  return new Map(paths.map((path) => [path, adapt[path]?.(read(path)) ?? read(path)]));
}

export function ignoredPatterns(): string[] {
  // npm renames a package's .gitignore when it installs it.
  const path = existsSync(join(PACKAGE_ROOT, ".gitignore")) ? ".gitignore" : ".npmignore";
  return read(path).match(/.+/g) ?? [];
}

/** The file at `path`, or the files in that folder, from `root` and with forward slashes. */
export function filesAt(root: string, path: string): string[] {
  const found = statSync(join(root, path), { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found ? [path] : [];
  return readdirSync(join(root, path), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => pathFrom(root, join(entry.parentPath, entry.name)));
}

function read(path: string): string {
  return readFileSync(join(PACKAGE_ROOT, path), "utf8");
}
