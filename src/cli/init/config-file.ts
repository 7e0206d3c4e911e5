// Reads and edits JSON, JSONC and TOML files, keeping their comments and layout.
import * as jsonc from "jsonc-morph";
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from "toml-eslint-parser";
import { messageOf } from "../../api/errors.ts";
import { isObject } from "../../util/json.ts";
import { lineEndingOf, linesAfter, readText } from "../files.ts";
import { insert } from "../source.ts";
import type { Plan } from "./plan.ts";

export interface ConfigFile<Data = unknown> {
  path: string;
  text: string;
  data: Data;
}

/** Sets the key at `path` to `value`, or adds `value` to the list there. */
export interface Edit {
  verb: "set" | "add";
  path: string[];
  value: unknown;
}

export async function readConfig<Data>(path: string): Promise<ConfigFile<Data>> {
  const text = (await readText(path)) ?? "";
  try {
    return { path, text, data: (parse(path, splitBom(text)[1]) ?? {}) as Data };
  } catch (error) {
    const line = error instanceof ParseError ? ` on line ${error.lineNumber}` : "";
    throw new Error(`${path} cannot be read: ${messageOf(error)}${line}`);
  }
}

/** Plans the edits. One that the file's layout does not allow is left to the user. */
export function editConfig(plan: Plan, { path, text }: ConfigFile, edits: Edit[]): void {
  let [bom, body] = splitBom(plan.files.get(path) ?? text);
  for (const edit of edits) {
    const [key, value] = [edit.path.join("."), JSON.stringify(edit.value)];
    const summary = edit.verb === "set" ? `set ${key} to ${value}` : `add ${value} to ${key}`;
    try {
      const edited = path.endsWith(".toml") ? editToml(body, edit) : editJson(body, edit);
      parse(path, edited);
      body = edited;
      plan.change(path, bom + body, summary);
    } catch {
      plan.todo.push(`In ${path}, ${summary}`);
    }
  }
}

function splitBom(text: string): [string, string] {
  return text.startsWith("\uFEFF") ? ["\uFEFF", text.slice(1)] : ["", text];
}

function parse(path: string, text: string): unknown {
  return path.endsWith(".toml") ? getStaticTOMLValue(parseTOML(text)) : jsonc.parseToValue(text);
}

function editJson(text: string, { verb, path, value }: Edit): string {
  const root = jsonc.parse(text);
  const key = path.at(-1) as string;
  let parent = root.asObjectOrForce();
  for (const name of path.slice(0, -1)) parent = parent.getIfObjectOrForce(name);
  const json = value as jsonc.JsonValue;
  if (verb === "add") parent.getIfArrayOrForce(key).append(json);
  else if (parent.get(key)) parent.get(key)?.setValue(json);
  else parent.append(key, json);
  return root.toString();
}

function editToml(text: string, { verb, path, value }: Edit): string {
  const pairs = pairsOf(parseTOML(text).body[0].body, []);
  const node = pairs.find((pair) => `${pair.path}` === `${path}`)?.node.value;
  if (node && verb === "set") {
    return text.slice(0, node.range[0]) + inlineToml(value) + text.slice(node.range[1]);
  }
  if (node?.type === "TOMLArray") {
    const last = node.elements.at(-1);
    if (!last) return insert(text, node.range[0] + 1, inlineToml(value));
    if (last.loc.start.line === node.loc.start.line || last.loc.end.line === node.loc.end.line) {
      return insert(text, last.range[1], `, ${inlineToml(value)}`);
    }
    // On a line of its own, so that a comment after the last item stays with that item.
    const line = `${" ".repeat(last.loc.start.column)}${inlineToml(value)},${lineEndingOf(text)}`;
    const hasComma = /^\s*,/.test(text.slice(last.range[1]));
    const added = insert(text, node.range[1] - node.loc.end.column, line);
    return hasComma ? added : insert(added, last.range[1], ",");
  }
  if (isObject(value)) {
    const name = path.map(tomlKey).join(".");
    return (
      text +
      linesAfter(text, ["", verb === "add" ? `[[${name}]]` : `[${name}]`, ...tomlLines(value)])
    );
  }
  // A plain key belongs to the table above it, so it goes on the line after one of its siblings.
  const sibling = pairs.findLast(
    (pair) =>
      `${pair.path.slice(0, -1)}` === `${path.slice(0, -1)}` && pair.node.key.keys.length === 1,
  );
  if (!sibling || sibling.node.parent.type === "TOMLInlineTable")
    throw new Error("No place for it.");
  const end = sibling.node.range[1] + text.slice(sibling.node.range[1]).search(/\r?\n|$/);
  const [line] = tomlLines({ [path.at(-1) as string]: verb === "add" ? [value] : value });
  return insert(text, end, lineEndingOf(text) + line);
}

/** Each `key = value`, with its full path. */
function pairsOf(
  body: (AST.TOMLKeyValue | AST.TOMLTable)[],
  above: (string | number)[],
): { path: (string | number)[]; node: AST.TOMLKeyValue }[] {
  return body.flatMap((node) => {
    if (node.type === "TOMLTable") return pairsOf(node.body, node.resolvedKey);
    const path = [...above, ...getStaticTOMLValue(node.key)];
    const inside = node.value.type === "TOMLInlineTable" ? pairsOf(node.value.body, path) : [];
    return [{ path, node }, ...inside];
  });
}

function tomlLines(table: object): string[] {
  return Object.entries(table).map(([key, value]) => `${tomlKey(key)} = ${inlineToml(value)}`);
}

function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(", ")}]`;
  return isObject(value) ? `{ ${tomlLines(value).join(", ")} }` : JSON.stringify(value);
}

function tomlKey(key: string): string {
  return /^[\w-]+$/.test(key) ? key : JSON.stringify(key);
}
