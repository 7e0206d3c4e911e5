// Fits a project's own tsconfig.json and Vitest configuration to the files that Toolpost adds.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { ts } from "ts-json-schema-generator";
import { pathFrom } from "../files.ts";
import { type Edit, editConfig, readConfig } from "./config-file.ts";
import type { Plan } from "./plan.ts";

export const TOOL_TESTS_CONFIG = "vitest.tools.config.mts";

/** Whether Vitest is set up here for other tests than those of the template. */
export function hasOwnVitestConfig(): boolean {
  const configs = readdirSync(".").filter((name) => /^vite(st)?\.config\.[cm]?[jt]s$/.test(name));
  return (
    configs.length > 0 && !configs.some((path) => readFileSync(path, "utf8").includes("test/tools"))
  );
}

/** The tools' tests need a Worker of their own, which the project's configuration does not give. */
export function toolTestsConfig(main: string, wranglerConfig: string): string {
  return `import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [
    cloudflareTest({
      main: "./${main}",
      wrangler: { configPath: "./${wranglerConfig}" },
      remoteBindings: false,
      remoteBindings: false,
    }),
  ],
  test: {
    include: ["test/tools/**/*.test.ts"],
    passWithNoTests: true,
    silent: "passed-only",
    testTimeout: 30_000,
  },
});
`;
}

/** Lets the compiler find the package's types, and take the imports that the commands write. */
export async function completeTsconfig(plan: Plan, entry = ""): Promise<void> {
  if (!existsSync("tsconfig.json")) return;
  const root = parseTsconfig(resolve("tsconfig.json"));
  const parts = root.projectReferences?.map((part) =>
    parseTsconfig(ts.resolveProjectReferencePath(part)),
  );
  const hasEntry = ({ fileNames }: ts.ParsedCommandLine) =>
    fileNames.some((file) => resolve(file) === resolve(entry));
  const { options } = parts?.find(hasEntry) ?? root;

  const { ModuleKind, ModuleResolutionKind } = ts;
  const needed: Record<string, unknown> = {};
  if (!options.allowImportingTsExtensions && !options.rewriteRelativeImportExtensions) {
    if (options.outDir && !options.noEmit) needed.rewriteRelativeImportExtensions = true;
    else
      Object.assign(
        needed,
        { allowImportingTsExtensions: true },
        !options.noEmit && { noEmit: true },
      );
  }
  // Older settings know neither a package's `exports` nor `with { type: "json" }`.
  if ((options.module ?? ModuleKind.None) < ModuleKind.ESNext) needed.module = "esnext";
  const resolution = options.moduleResolution ?? ModuleResolutionKind.Classic;
  if (resolution < ModuleResolutionKind.Node16 && (options.module ?? 0) <= ModuleKind.ESNext) {
    needed.moduleResolution = "bundler";
  }
  if (!options.skipLibCheck) needed.skipLibCheck = true;
  if (options.rootDir && resolve(options.rootDir) !== resolve(".")) needed.rootDir = ".";

  const edits = Object.entries(needed).map(
    ([key, value]): Edit => ({ verb: "set", path: ["compilerOptions", key], value }),
  );
  editConfig(plan, await readConfig(pathFrom(".", options.configFilePath as string)), edits);
}

function parseTsconfig(path: string): ts.ParsedCommandLine {
  const onUnRecoverableConfigFileDiagnostic = ({ messageText }: ts.Diagnostic): never => {
    throw new Error(ts.flattenDiagnosticMessageText(messageText, " "));
  };
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic };
  return ts.getParsedCommandLineOfConfigFile(path, undefined, host) as ts.ParsedCommandLine;
}
