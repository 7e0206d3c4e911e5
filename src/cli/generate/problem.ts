import type { ts } from "ts-json-schema-generator";
import { pathFrom } from "../files.ts";

/** Why a function cannot be a tool, and the code to change. */
export class Problem extends Error {
  readonly node: ts.Node;

  constructor(node: ts.Node, reason: string) {
    super(reason);
    this.node = node;
  }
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
