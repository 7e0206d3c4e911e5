import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { importPath, lineEndingOf, readText } from "./files.ts";

const INDEX = "tools/index.ts";
const LINE_WIDTH = 100;
const BIOME_ORDER = "/._-0123456789AaBbCcDdEeFfGgHhIiJjKkLlMmNnOoPpQqRrSsTtUuVvWwXxYyZz";

const COMMENT_OR_STRING = /\/\/.*|\/\*[\s\S]*?\*\/|(["'`])(?:\\.|(?!\1)[^\\])*\1/g;
const IMPORT = /(?<![\w$.])import\s(?<names>[^"';]*)["'](?<from>[^"']*)["'];?/g;
const LIST = /(?<![\w$.])export\s+default\s*\[(?<items>[^[\]]*)\](?!\s*[.[])(?<rest>.*)/d;

/**
 * Adds a service's import and entry to tools/index.ts, and changes nothing else in it. `name` is
 * the exported const; `file` is its module, absolute or from `root`.
 * Throws, with what to add by hand, if the file is not a plain list.
 */
export async function listService(
  root: string,
  { name, file }: { name: string; file: string },
  { dryRun = false }: { dryRun?: boolean } = {},
): Promise<"listed" | "present"> {
  const path = resolve(root, INDEX);
  const from = importPath(path, resolve(root, file));
  const statement = `import { ${name} } from ${JSON.stringify(from)};`;
  const refusal = (reason: string) =>
    new Error(`${INDEX} ${reason}. Add \`${statement}\` and list \`${name}\` in its array.`);

  const before = await readText(path).catch((error: Error) => {
    throw refusal(`cannot be read (${error.message})`);
  });
  if (before === undefined) throw refusal("is missing");
  const code = withoutComments(before);
  const items = LIST.exec(code)?.groups?.items;
  if (items === undefined) throw refusal("has no plain `export default [...]`");

  const imported = [...code.matchAll(IMPORT)].some(
    ({ groups }) => sameModule(groups?.from, from) && wordsOf(groups?.names).includes(name),
  );
  if (imported && wordsOf(items).includes(name)) return "present";
  if (!imported && wordsOf(code.replace(COMMENT_OR_STRING, "")).includes(name)) {
    throw refusal(`already uses the name \`${name}\`, so choose another`);
  }

  const listed = withEntry(before, name);
  if (!dryRun) await writeFile(path, imported ? listed : withImport(listed, statement, from));
  return "listed";
}

function sameModule(written: string | undefined, specifier: string): boolean {
  return written?.replace(/\.[jt]s$/, "") === specifier.replace(/\.ts$/, "");
}

function wordsOf(code = ""): string[] {
  return code.match(/[\p{ID_Continue}$]+/gu) ?? [];
}

/** Blanks the comments, so that each position still means the same in `source`. */
function withoutComments(source: string): string {
  return source.replace(COMMENT_OR_STRING, (token, quote) =>
    quote ? token : token.replace(/./g, " "),
  );
}

/** Lays the array out as Biome does: on one line if it fits and has no comments. */
function withEntry(source: string, name: string): string {
  const code = withoutComments(source);
  const list = LIST.exec(code) as RegExpExecArray;
  const [start, end] = list.indices?.groups?.items ?? [0, 0];
  const [written, bare] = [source.slice(start, end), code.slice(start, end)];
  const eol = lineEndingOf(source);
  const replaced = (items: string) => source.slice(0, start) + items + source.slice(end);

  if (written === bare && /^[\w$\s,.]*$/.test(bare)) {
    const items = [...bare.split(",").map((item) => item.trim()), name].filter(Boolean);
    const line = `export default [${items.join(", ")}]${list.groups?.rest?.trimEnd()}`;
    if (line.length <= LINE_WIDTH) return replaced(items.join(", "));
    return replaced(items.map((item) => `${eol}  ${item},`).join("") + eol);
  }

  const last = bare.trimEnd().length;
  const comma = /[^,]$/.test(bare.trimEnd()) ? "," : "";
  const kept = written.slice(0, last) + comma + written.slice(last).trimEnd();
  return replaced(/[\r\n]/.test(written) ? `${kept}${eol}  ${name},${eol}` : `${kept} ${name}`);
}

/** Puts the import where Biome's order has it: packages, then parent folders, then by name. */
function withImport(source: string, statement: string, from: string): string {
  const code = withoutComments(source);
  const eol = lineEndingOf(source);
  const imports = [...code.matchAll(IMPORT)];
  const insert = (at: number, text: string) => source.slice(0, at) + text + source.slice(at);

  const previous = imports.findLast(({ groups }) => sortKey(groups?.from ?? "") <= sortKey(from));
  if (previous) {
    const end = previous.index + previous[0].length;
    const trailingComment = /^[ \t]*\/\/.*/.exec(source.slice(end))?.[0] ?? "";
    return insert(end + trailingComment.length, eol + statement);
  }
  if (imports[0]) return insert(imports[0].index, statement + eol);
  return insert(source.startsWith("\uFEFF") ? 1 : 0, statement + eol + eol);
}

function sortKey(from: string): string {
  const nearness = from.startsWith(".") ? 100 - from.split("../").length : 0;
  const ranks = [...from.replace(/\d+/g, (digits) => digits.padStart(16, "0"))].map(
    (char) => BIOME_ORDER.indexOf(char) + 1,
  );
  return String.fromCharCode(nearness, ...ranks);
}
