import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { ts } from "ts-json-schema-generator";
import { placeOf } from "./problem.ts";
import { isGenerated } from "./render.ts";

const EXTENSIONS = [".ts", ".mts", ".tsx"];
const DECLARATIONS = /\.d\.m?ts$/;
const TESTS = /\.(test|spec)\.\w+$/;

/** For a project with no tsconfig.json. */
const DEFAULTS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  allowImportingTsExtensions: true,
  strict: true,
};

/** The modules that `sources` name, sorted, so that their order does not change the output. */
export function findSources(root: string, sources: string[]): string[] {
  if (sources.length === 0) throw new Error("Name at least one file or folder.");
  const files = sources.flatMap((source) => {
    const path = resolve(root, source);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new Error(`${source} does not exist.`);
    if (stats.isDirectory()) return modulesIn(path);
    if (EXTENSIONS.some((end) => path.endsWith(end)) && !DECLARATIONS.test(path)) return [path];
    throw new Error(`${source} is not a TypeScript module (${EXTENSIONS.join(", ")}).`);
  });
  return [...new Set(files)].sort();
}

/** The pattern leaves out node_modules and hidden files, as it does in a tsconfig.json. */
function modulesIn(folder: string): string[] {
  return ts.sys
    .readDirectory(folder, EXTENSIONS, ["**/__tests__"], ["**/*"])
    .filter((file) => !DECLARATIONS.test(file) && !TESTS.test(file))
    .filter((file) => !isGenerated(readSource(file) ?? ""))
    .map((file) => resolve(file));
}

/** Loads the files under the project's compiler options. It refuses syntax errors only. */
export function compile(root: string, files: string[]): ts.Program {
  const config = readConfig(root);
  const options: ts.CompilerOptions = {
    ...(config?.options ?? DEFAULTS),
    // Without it, `null` and `undefined` vanish from every type.
    strictNullChecks: true,
    // Without it, editing one function can reorder the unions of another.
    stableTypeOrdering: true,
  };
  const globals = (config?.fileNames ?? []).filter(
    (file) => DECLARATIONS.test(file) || /^declare global\b/m.test(readSource(file) ?? ""),
  );
  const host = Object.assign(ts.createCompilerHost(options), { readFile: readSource });
  host.getCurrentDirectory = () => root;
  const program = ts.createProgram([...files, ...globals], options, host);
  for (const source of program.getSourceFiles()) {
    const [error] = source.isDeclarationFile ? [] : program.getSyntacticDiagnostics(source);
    if (error) throw new Error(`${placeOf(root, source, error.start)}: ${textOf(error)}`);
  }
  return program;
}

function readConfig(root: string): ts.ParsedCommandLine | undefined {
  const path = ts.findConfigFile(root, ts.sys.fileExists);
  if (!path) return undefined;
  const { config, error } = ts.readConfigFile(path, readSource);
  if (error) throw new Error(`${path} cannot be read: ${textOf(error)}`);
  return ts.parseJsonConfigFileContent(config, ts.sys, dirname(path), undefined, path);
}

/** The compiler drops a byte order mark itself. */
function readSource(path: string): string | undefined {
  return ts.sys.readFile(path)?.replaceAll("\r\n", "\n");
}

function textOf({ messageText }: ts.Diagnostic): string {
  return ts.flattenDiagnosticMessageText(messageText, " ");
}
