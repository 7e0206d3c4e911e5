// Small edits to a user's TypeScript, which leave the rest of it as it is.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { ts } from "ts-json-schema-generator";
import { installedFile, lineEndingOf } from "./files.ts";

export function parseSource(path: string, text: string): ts.SourceFile {
  return ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
}

/** Whether the code has this identifier. Comments and strings do not count. */
export function mentions(node: ts.Node, name: string): boolean {
  if (ts.isIdentifier(node)) return node.text === name;
  return node.forEachChild((child) => mentions(child, name)) ?? false;
}

export function insert(text: string, position: number, addition: string): string {
  return text.slice(0, position) + addition + text.slice(position);
}

/** The text with an import statement after its last one. */
export function withImport(path: string, text: string, statement: string): string {
  const eol = lineEndingOf(text);
  const source = parseSource(path, text);
  const last = source.statements.findLast(ts.isImportDeclaration);
  // Not at the very top, where a `/// <reference>` has to stay.
  const start = (source.statements[0] ?? source.endOfFileToken).getStart(source, true);
  if (!last) return insert(text, start, statement + eol + eol);
  const comment = ts.getTrailingCommentRanges(text, last.end)?.at(-1);
  return insert(text, (comment ?? last).end, eol + statement);
}

/** Has the project's own Biome sort the imports and lay out the files, so that they pass lint. */
export function format(root: string, paths: string[]): void {
  const biome = installedFile(root, "@biomejs/biome", "bin/biome");
  const args = ["check", "--write", "--linter-enabled=false", ...paths];
  const isSetUp = ["biome.json", "biome.jsonc"].some((name) =>
    ts.findConfigFile(resolve(root), existsSync, name),
  );
  if (biome && isSetUp && paths.length > 0)
    spawnSync(process.execPath, [biome, ...args], { cwd: root });
}
