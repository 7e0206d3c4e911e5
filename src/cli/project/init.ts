import { existsSync, readdirSync } from "node:fs";
import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { lineEndingOf, linesAfter, parseJson, readText } from "../files.ts";
import { print } from "../output.ts";
import { completeManifest, type Manifest } from "./manifest.ts";
import { filesAt, ignoredPatterns, packageManifest, templateFiles } from "./template.ts";

/** Other names that a tool accepts for its configuration. A project should have only one of them. */
const OTHER_NAMES: Record<string, string[]> = {
  "wrangler.toml": ["wrangler.json", "wrangler.jsonc"],
  "biome.json": ["biome.jsonc"],
  "vitest.config.ts": ["vitest.config.mts", "vitest.config.js", "vitest.config.mjs"],
};

/** Runs on Node 20 too, since it is what writes the script that finds a newer one. */
export async function init(options: { json?: boolean }): Promise<void> {
  const saved = (await readText("package.json")) ?? "{}";
  const theirs = (parseJson(saved, "package.json") ?? {}) as Manifest;
  if (!theirs.dependencies?.toolpost && !theirs.devDependencies?.toolpost) {
    throw new Error(
      "package.json here does not depend on toolpost. Install its tarball or git URL first. " +
        "A clone needs no init.",
    );
  }
  const ignored = (await readText(".gitignore")) ?? "";
  const { manifest, todo } = completeManifest(theirs, packageManifest(), { hasCode: hasCode() });

  const written: string[] = [];
  const kept: string[] = [];
  for (const [path, text] of templateFiles(workerName(theirs.name ?? basename(process.cwd())))) {
    const existing = [path, ...(OTHER_NAMES[path] ?? [])].find(existsSync);
    if (existing) {
      kept.push(existing);
      const same = (await readText(existing).catch(() => undefined)) === text;
      if (!same) todo.push(`Compare your ${existing} with node_modules/toolpost/${path}`);
      continue;
    }
    // Vitest's plugin cannot be loaded from CommonJS.
    const needsSuffix = path === "vitest.config.ts" && manifest.type !== "module";
    const target = needsSuffix ? "vitest.config.mts" : path;
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, text, { flag: "wx" });
    written.push(target);
  }

  const present = ignored.split(/[\r\n]/).map((line) => line.trim());
  const missing = ignoredPatterns().filter((pattern) => !present.includes(pattern));
  // The project may well be installed from a tarball that it keeps.
  const patterns = missing.filter((pattern) => pattern !== "*.tgz");
  if (patterns.length > 0) {
    await appendFile(".gitignore", linesAfter(ignored, patterns));
    written.push(".gitignore");
  }
  if (!isDeepStrictEqual(JSON.parse(JSON.stringify(manifest)), theirs)) {
    await writeFile("package.json", inStyleOf(saved, manifest));
    written.push("package.json");
  }

  const lines = [...written.map((path) => `Wrote ${path}`), ...todo];
  const next = "\nNext: npm install && npm test && npm run dev";
  print(options, { written, kept, todo }, [...lines, next].join("\n"));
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
