// Reads an OpenAPI document and the files that it refers to. A reference that leads nowhere fails
// only when it is followed, so that it costs one operation and not the whole document.
import { readFile, stat } from "node:fs/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { CORE_SCHEMA, load, mergeTag } from "js-yaml";
import { messageOf } from "../../api/errors.ts";
import { stepInto } from "../../schema/walk.ts";
import { isObject, parseOr } from "../../util/json.ts";

const MAX_BYTES = 256 * 1024 * 1024;
const MAX_FILES = 5000;
const MAX_HOPS = 100;
const TIMEOUT_MS = 60_000;

/** Any object of a document. Nothing about it has been checked. */
export type Node = Record<string, unknown>;

export interface Document {
  root: Node;
  /** Where it was read, after any redirect. */
  url: URL;
  isVersion2: boolean;
  /** What a node's `$ref` points to. Throws if that is nothing. */
  target(node: Node): unknown;
  /** An object with its references followed. What stands beside a `$ref` wins. */
  follow(value: unknown): Node;
}

export function isUrl(source: string): boolean {
  return /^https?:\/\//i.test(source);
}

export async function readDocument(source: string): Promise<Document> {
  const budget = { bytes: MAX_BYTES };
  const { url, value: root } = await readPart(
    isUrl(source) ? new URL(source) : pathToFileURL(source),
    budget,
    "follow",
  ).catch((error) => {
    throw new Error(`${source} cannot be imported: ${messageOf(error)}.`);
  });
  const problem = problemOf(root);
  if (problem || !isObject(root))
    throw new Error(`${source} is not OpenAPI 2, 3.0 or 3.1: ${problem}.`);

  // By URL, with "" for the document itself. A file that could not be read is its error.
  const files = new Map<string, unknown>([["", root]]);
  for (const [href, file] of files) {
    for (const wanted of linkReferences(file, href || url.href, url.href)) {
      if (files.has(wanted)) continue;
      if (files.size > MAX_FILES)
        throw new Error(`${source} refers to more than ${MAX_FILES} files.`);
      files.set(wanted, await readReferred(new URL(wanted), url, budget).catch((error) => error));
    }
  }

  const anchors = new Map<string, Map<unknown, Node>>();
  function anchorsOf(href: string): Map<unknown, Node> {
    const known =
      anchors.get(href) ?? new Map(nodesIn(files.get(href)).map((node) => [node.$anchor, node]));
    anchors.set(href, known);
    return known;
  }

  function target({ $ref }: Node): unknown {
    const [href = "", pointer = ""] = String($ref).split(/#(.*)/s);
    const file = files.get(href);
    const shown = JSON.stringify(String($ref).replace(new URL(".", url).href, ""));
    if (file instanceof Error) throw new Error(`$ref ${shown} cannot be read: ${file.message}`);
    const [anchor, ...steps] = pointer.split("/");
    const found = steps.reduce(stepInto, anchor ? anchorsOf(href).get(anchor) : file);
    if (found === undefined || found === null) throw new Error(`$ref ${shown} points to nothing`);
    return found;
  }

  function follow(value: unknown): Node {
    let node = nodeOf(value);
    for (let hops = 0; typeof node.$ref === "string"; hops++) {
      if (hops > MAX_HOPS) throw new Error(`$ref ${JSON.stringify(node.$ref)} leads in a circle`);
      const { $ref, ...beside } = node;
      node = { ...nodeOf(target(node)), ...beside };
    }
    return node;
  }

  return { root, url, isVersion2: root.openapi === undefined, target, follow };
}

export function nodeOf(value: unknown): Node {
  return isObject(value) ? value : {};
}

/** A document's text, tidied and cut to `limit` characters. */
export function proseOf(value: unknown, limit: number): string | undefined {
  if (typeof value !== "string") return undefined;
  const text = value
    .replace(/<\/?(p|br|div)\s*\/?>/gi, " ")
    .replaceAll("\r", "")
    .trim();
  return (text.length > limit ? `${text.slice(0, limit - 1)}…` : text).toWellFormed() || undefined;
}

function problemOf(root: unknown): string | undefined {
  if (!isObject(root)) return "it is not an object in JSON or YAML";
  const { openapi, swagger, asyncapi, swaggerVersion, info } = root;
  if (/^3(\.[012]|$)/.test(String(openapi)) || (!openapi && /^2(\.0|$)/.test(String(swagger))))
    return undefined;
  const version = openapi ?? swagger ?? swaggerVersion;
  if (version !== undefined) return `its version is ${JSON.stringify(version).slice(0, 40)}`;
  if (asyncapi) return "it is AsyncAPI";
  if (/postman/.test(String(nodeOf(info).schema))) return "it is a Postman collection";
  return 'it has no "openapi" or "swagger" field';
}

function nodesIn(file: unknown): Node[] {
  // A set, because YAML's aliases can put one object in many places, and inside itself.
  const nodes = new Set<unknown>([file]);
  for (const node of nodes) {
    for (const child of Object.values(node ?? {})) if (typeof child === "object") nodes.add(child);
  }
  return [...nodes].filter(isObject);
}

/** Makes each `$ref` of a file mean the same from anywhere, and gives the other files that it names. */
function linkReferences(file: unknown, base: string, main: string): Set<string> {
  const wanted = new Set<string>();
  for (const node of nodesIn(file)) {
    if (typeof node.$ref !== "string") continue;
    const [path = "", pointer = ""] = node.$ref.split(/#(.*)/s);
    const href = path ? URL.parse(path, base)?.href : base;
    if (href === undefined) continue;
    node.$ref = `${href === main ? "" : href}#${pointer}`;
    if (href !== main) wanted.add(href);
  }
  return wanted;
}

/** A document may be a stranger's, so it cannot have the CLI ask other hosts, or read any file. */
async function readReferred(url: URL, main: URL, budget: { bytes: number }): Promise<unknown> {
  if (url.protocol !== main.protocol || url.host !== main.host) {
    throw new Error("it is not where the document is, and is not fetched");
  }
  if (url.protocol === "file:" && !/\.(json|ya?ml)$/i.test(url.pathname)) {
    throw new Error("it is not a .json, .yaml or .yml file");
  }
  return nodeOf((await readPart(url, budget, "manual")).value);
}

async function readPart(
  url: URL,
  budget: { bytes: number },
  redirect: "follow" | "manual",
): Promise<{ url: URL; value: unknown }> {
  function spend(bytes: number): void {
    budget.bytes -= bytes;
    if (budget.bytes < 0) throw new Error("the document is larger than 256 MiB");
  }
  if (url.protocol === "file:") {
    const path = fileURLToPath(url.href);
    const found = await stat(path).catch(() => undefined);
    if (!found?.isFile()) throw new Error("there is no such file");
    spend(found.size);
    return { url, value: parse(await readFile(path)) };
  }
  const response = await fetch(url, { redirect, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    (error) => Promise.reject(error.cause ?? error),
  );
  if (!response.ok) throw new Error(`the server answered HTTP ${response.status}`);
  const chunks: Uint8Array[] = [];
  for await (const chunk of response.body ?? []) {
    spend(chunk.byteLength);
    chunks.push(chunk);
  }
  return { url: new URL(response.url), value: parse(Buffer.concat(chunks)) };
}

function parse(bytes: Buffer): unknown {
  // Windows PowerShell's `>` writes UTF-16.
  const text = new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
  if (/^\s*<[!?h]/i.test(text))
    throw new Error("it is a web page or XML, and not an OpenAPI document");
  try {
    const options = {
      schema: CORE_SCHEMA.withTags(mergeTag),
      json: true,
      maxTotalMergeKeys: text.length,
    };
    return parseOr(text, undefined) ?? load(text, options);
  } catch (error) {
    throw new Error(`it is not OpenAPI in JSON or YAML: ${messageOf(error).split("\n")[0]}`);
  }
}
