import { relative, sep } from "node:path";
import type { ts } from "ts-json-schema-generator";

/** Why a function cannot be a tool, and the code to change. */
export class Problem extends Error {
  readonly node: ts.Node;

  constructor(node: ts.Node, reason: string) {
    super(reason);
    this.node = node;
  }
}

/** A relative path, with forward slashes on every system. */
export function pathFrom(folder: string, file: string): string {
  return relative(folder, file).replaceAll(sep, "/");
}

/** `lib/billing.ts:12` */
export function placeOf(root: string, node: ts.Node, position = node.getStart()): string {
  const source = node.getSourceFile();
  const { line } = source.getLineAndCharacterOfPosition(position);
  return `${pathFrom(root, source.fileName)}:${line + 1}`;
}

/** Whether the code belongs to a package or to the language, and so is not the user's to edit. */
export function isForeign(node: ts.Node): boolean {
  const { isDeclarationFile, fileName } = node.getSourceFile();
  return isDeclarationFile && fileName.includes("/node_modules/");
}
