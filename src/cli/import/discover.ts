// Builds the lock that a document gives now.
import { messageOf } from "../../api/errors.ts";
import { aliasOf } from "../../api/names.ts";
import { listOf } from "../../schema/walk.ts";
import { endpointOf, splitAtQuery } from "../../upstream/endpoint.ts";
import { LOCK_VERSION } from "../../upstream/lock.ts";
import {
  asToolName,
  type OpenApiLock,
  type Operation,
  PATH_PARAMETER,
  selects,
} from "../../upstream/openapi/lock.ts";
import { sha256 } from "../../util/hash.ts";
import { checkContract } from "../locks/contract.ts";
import { localClashes, takenAliases } from "../locks/neighbours.ts";
import { type Document, isUrl, type Node, nodeOf, proseOf, readDocument } from "./document.ts";
import { type Listed, lockOperation, type Rules } from "./operation.ts";
import { type Scheme, schemesOf } from "./security.ts";
import type { ApiSource } from "./source.ts";
import { serversOfVersion2 } from "./swagger.ts";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace", "query"];
const MAX_NAME = 128;
/** How much schema one input may have, and all of them together. */
const MAX_INPUT_CHARS = 2 ** 16;
const MAX_TOTAL_CHARS = 2 ** 26;
/** A larger lock leaves a Worker too little of its 128 MB. */
const MAX_LOCK_CHARS = 8_000_000;

export interface ApiDiscovery {
  lock: OpenApiLock;
  /** What was left out and why, and what may stop the Worker. */
  warnings: string[];
  schemes: Scheme[];
}

class NoServer extends Error {}

export async function discoverApi(name: string, source: ApiSource): Promise<ApiDiscovery> {
  const document = await readDocument(source.openapi);
  const warnings: string[] = [];
  const named = withNames(
    name,
    operationsIn(document, warnings),
    await takenAliases(name, "tools"),
  );
  const isChosen = (pattern: string, [tool, { operation }]: [string, Listed]): boolean =>
    selects(pattern, tool, listOf(operation.tags).map(String));
  const wanted = named.filter(
    (entry) => source.only?.some((pattern) => isChosen(pattern, entry)) ?? true,
  );
  for (const pattern of source.only ?? []) {
    if (!wanted.some((entry) => isChosen(pattern, entry)))
      warnings.push(`No tool matches ${JSON.stringify(pattern)}.`);
  }

  const operations = wanted.map(([, { operation }]) => operation);
  const schemes = schemesOf(document, operations);
  const rules = rulesFor(source, schemes, wanted.length);
  const tools = new Map<string, Operation>();
  let noServer: NoServer | undefined;
  for (const [tool, listed] of wanted) {
    try {
      const url = source.ownUrl ? source.url : serverOf(document, listed);
      const operation = lockOperation(document, listed, rules);
      checkContract(name, operation);
      tools.set(tool, { ...operation, url });
    } catch (error) {
      if (error instanceof NoServer) noServer = error;
      warnings.push(
        `Left out ${tool} (${listed.method} ${proseOf(listed.path, 200)}): ${messageOf(error)}.`,
      );
    }
  }
  if (noServer && tools.size === 0)
    throw new Error(`${source.openapi} cannot be imported: ${noServer.message}.`);

  const servers = Map.groupBy(tools.values(), ({ url }) => url ?? "");
  const [[url, usual] = [source.url, []]] = [...servers].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  for (const operation of usual) delete operation.url;
  for (const server of servers.keys()) checkAddress(name, { ...source, url: server });
  warnings.push(...(await localClashes(name, [...tools.keys()])));
  const { title, version } = nodeOf(document.root.info);
  const server = {
    name: proseOf(title, 200) ?? name,
    version: proseOf(String(version ?? ""), 100) ?? "",
  };
  const lock = {
    lockVersion: LOCK_VERSION,
    ...source,
    url,
    server,
    tools: Object.fromEntries(tools),
  };
  const json = JSON.stringify(lock);
  if (json.length > MAX_LOCK_CHARS) {
    const size = Math.round(json.length / 1e6);
    warnings.push(
      `The lock is ${size} MB, and a Worker holds all of it in memory. Choose operations with --tools.`,
    );
  }
  return { lock: JSON.parse(json), warnings, schemes };
}

function operationsIn(document: Document, warnings: string[]): Listed[] {
  const { paths, "x-ms-paths": more } = document.root;
  return Object.entries({ ...document.follow(paths), ...nodeOf(more) }).flatMap(([path, item]) => {
    try {
      const pathItem = path.startsWith("x-") ? {} : document.follow(item);
      return Object.entries(pathItem)
        .filter(([key, operation]) => METHODS.includes(key.toLowerCase()) && operation)
        .map(([key, operation]) => ({
          method: key.toUpperCase(),
          path,
          pathItem,
          operation: document.follow(operation),
        }));
    } catch (error) {
      warnings.push(`Left out ${proseOf(path, 200)}: ${messageOf(error)}.`);
      return [];
    }
  });
}

/** An operation without an ID of its own is named by its method and path, which last when others come and go. */
function withNames(service: string, operations: Listed[], taken: Set<string>): [string, Listed][] {
  return operations.map((listed) => {
    const { method, path, operation } = listed;
    const route = [method.toLowerCase(), ...(path.match(/[A-Za-z\d]+/g) ?? [])].join("_");
    const id = asToolName(String(operation.operationId ?? "").trim());
    const hash = sha256(`${method} ${path}`).slice(0, 8);
    const usual = /[A-Za-z\d]/.test(id) && id !== "__proto__" ? [id, `${id}_${route}`] : [route];
    const isFree = (name: string): boolean =>
      name.length <= MAX_NAME && !taken.has(aliasOf(`${service}.${name}`));
    const name = usual.find(isFree) ?? `${usual[0]?.slice(0, MAX_NAME - 9)}_${hash}`;
    taken.add(aliasOf(`${service}.${name}`));
    return [name, listed];
  });
}

function rulesFor(
  { url, headers = {}, query = {} }: ApiSource,
  schemes: Scheme[],
  count: number,
): Rules {
  const inUrl = new URLSearchParams(splitAtQuery(url)[1]).keys();
  const cookies = headers.cookie?.match(/[^\s;=]+(?==)/g) ?? [];
  const reserved = new Set(
    [
      ...schemes.map((scheme) => `${scheme.in} ${scheme.name}`),
      ...Object.keys(headers).map((name) => `header ${name}`),
      ...[...Object.keys(query), ...inUrl].map((name) => `query ${name}`),
      ...cookies.map((name) => `cookie ${name}`),
    ].map((key) => key.toLowerCase()),
  );
  // In steps, so that a new operation seldom changes the others.
  const share = 2 ** Math.floor(Math.log2(MAX_TOTAL_CHARS / count));
  return {
    isReserved: (place, name) => reserved.has(`${place} ${name}`.toLowerCase()),
    budget: Math.min(share, MAX_INPUT_CHARS),
  };
}

/** An operation's first server, with each variable's default. */
function serverOf(document: Document, { operation, pathItem }: Listed): string {
  const lists = [operation, pathItem, document.root].map(({ servers }) =>
    listOf(servers).map(nodeOf),
  );
  const listed = document.isVersion2
    ? serversOfVersion2(document, operation)
    : lists.find(({ length }) => length > 0);
  const [first = "/", ...others] = (listed ?? []).map(filled);
  const secure = first.replace(/^http:/, "https:");
  const text = others.includes(secure) ? secure : first;
  // Braces would also let a document name one of the Worker's secrets.
  if (/[{}]/.test(text))
    throw new NoServer(
      `its server ${JSON.stringify(text)} has a variable with no default, so give --url`,
    );
  const base = isUrl(document.url.href)
    ? document.url.origin + document.url.pathname
    : text.startsWith("//")
      ? "https://host"
      : undefined;
  const url = URL.parse(text, base);
  if (!url || !isUrl(url.href))
    throw new NoServer("it names no http or https server, so give --url");
  return url.href.replace(/\/+$/, "");
}

function filled({ url = "/", variables }: Node): string {
  return String(url)
    .trim()
    .replace(PATH_PARAMETER, (template, name: string) => {
      const variable = nodeOf(nodeOf(variables)[name]);
      return String(variable.default ?? listOf(variable.enum)[0] ?? template);
    });
}

/** Finds now what would fail every call. The secrets need not be set yet. */
function checkAddress(name: string, address: ApiSource): void {
  if (splitAtQuery(address.url)[0].includes("{{")) return;
  try {
    endpointOf(address, () => "secret");
  } catch (error) {
    throw new Error(
      `${name} could not be called at its URL: ${messageOf(error)}. Give another with --url.`,
    );
  }
}
