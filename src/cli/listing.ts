import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { ts } from "ts-json-schema-generator";
import { importPath, lineEndingOf, readText } from "./files.ts";
import { format, insert, mentions, parseSource, withImport } from "./source.ts";

const INDEX = "tools/index.ts";

/**
 * Adds a service's import and entry to tools/index.ts. `name` is the exported const; `file` is its
 * module, absolute or from `root`. Throws, with what to add by hand, if the file is no plain list.
 */
export async function listService(
  root: string,
  { name, file }: { name: string; file: string },
  { dryRun = false }: { dryRun?: boolean } = {},
): Promise<"listed" | "present"> {
  const path = resolve(root, INDEX);
  const from = importPath(path, resolve(root, file));
  const statement = `import { ${name} } from ${JSON.stringify(from)};`;
  function refuse(reason: string): never {
    throw new Error(`${INDEX} ${reason}. Add \`${statement}\` and list \`${name}\` in its array.`);
  }

  const text = await readText(path).catch(({ message }) => refuse(`cannot be read (${message})`));
  const source = parseSource(path, text ?? refuse("is missing"));
  let list = source.statements.find(ts.isExportAssignment)?.expression;
  while (list && (ts.isAsExpression(list) || ts.isSatisfiesExpression(list)))
    list = list.expression;
  if (!list || !ts.isArrayLiteralExpression(list)) refuse("has no plain `export default [...]`");

  const imports = source.statements.filter(ts.isImportDeclaration);
  const isImported = imports.some(
    (node) =>
      mentions(node, name) && stem((node.moduleSpecifier as ts.StringLiteral).text) === stem(from),
  );
  if (isImported && mentions(list, name)) return "present";
  if (!isImported && mentions(source, name))
    refuse(`already uses the name \`${name}\`, so choose another`);
  if (dryRun) return "listed";

  const eol = lineEndingOf(source.text);
  const last = list.elements.at(-1);
  const isMultiline = source.text.slice(list.elements.pos, list.end).includes("\n");
  // From the end of the file backwards, so that the earlier positions stay right.
  let edited = insert(source.text, list.end - 1, isMultiline ? `  ${name},${eol}` : name);
  if (last) {
    const comma = list.elements.hasTrailingComma ? "" : ",";
    edited = insert(edited, list.elements.end, isMultiline ? comma : `${comma} `);
  }
  await writeFile(path, isImported ? edited : withImport(path, edited, statement));
  format(root, [path]);
  return "listed";
}

function stem(specifier: string): string {
  return specifier.replace(/\.m?[jt]s$/, "");
}
