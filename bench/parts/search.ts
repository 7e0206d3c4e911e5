import { equal, ok } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ToolList } from "../../src/api/types.ts";
import type { OpenApiLock, Operation } from "../../src/upstream/openapi/lock.ts";
import { bundle } from "../harness/bundle.ts";
import { API, ask, listen, repeat } from "../harness/http.ts";
import { askMcp, REVISIONS } from "../harness/mcp.ts";
import { compare, cpuAtRest, median } from "../harness/measure.ts";
import { eventsOf, stream } from "../harness/model.ts";
import { root } from "../harness/project.ts";
import { dearer, printTable, RATIO_HEAD } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import { readMeter } from "./rows.ts";
import { post, type Request, requests } from "./workloads.ts";

export interface SearchOptions {
  /** A lock that `toolpost import` wrote. By default, one of 1,234 made-up operations. */
  lock?: string;
  /** JSON of the form `[{ name: description }, [[query, name], …]]`, on which to measure recall. */
  queries?: string;
}

export const SEARCH = "bench/workers/search.ts";

const THINGS = "issue label branch release team member secret runner webhook comment".split(" ");
const VERBS = "list get create update delete".split(" ");
const QUERIES = [
  "list the open issues of a repository",
  "add a label",
  "delete the secret of an organization",
  "who are the members of this team?",
];

export async function search({ lock: path, queries }: SearchOptions): Promise<void> {
  const lock = path ? JSON.parse(readFileSync(path, "utf8")) : madeUpLock();
  const entries = Object.entries<Operation>(lock.tools);
  const locks = [{ ...lock, tools: Object.fromEntries(entries.slice(0, 5)) }, lock];
  await printCpu(locks, entries.length);
  await printBytes(locks);
  if (queries) await printRecall(...(JSON.parse(readFileSync(queries, "utf8")) as Labelled));
}

async function serve(lock: OpenApiLock, modelUrl?: string): Promise<Workerd> {
  return startWorkerd(await bundle(SEARCH), {
    objects: TOOLPOST_OBJECTS,
    vars: { TOOLS: "5", LOCK: JSON.stringify(lock), COMPATIBLE_BASE_URL: modelUrl ?? "" },
    wrapper: modelUrl && join(root, "bench/harness/meter.js"),
  });
}

async function find(origin: string, query: string): Promise<string[]> {
  const url = `${origin}${API}/tools?${new URLSearchParams({ q: query, limit: "5" })}`;
  return Object.keys((await ask<ToolList>(url)).tools);
}

let asked = 0;
const nextQuery = (): string => QUERIES[asked++ % QUERIES.length] as string;
export const overHttp: Request = async (origin) =>
  equal((await find(origin, nextQuery())).length, 5);
export const overMcp: Request = async (origin) => {
  const params = { name: "searchTools", arguments: { query: nextQuery() } };
  ok(JSON.stringify(await askMcp(origin, REVISIONS[1], "tools/call", params)).includes("api_"));
};

/** CPU µs until a new process has answered a read, and then for its first search. */
async function coldCosts(lock: OpenApiLock): Promise<number[]> {
  const [starts, searches]: [number[], number[]] = [[], []];
  while (starts.length < 5) {
    const server = await serve(lock);
    await post(server.url);
    const start = await cpuAtRest(server);
    await find(server.url, nextQuery());
    starts.push(start);
    searches.push((await cpuAtRest(server)) - start);
    await server.stop();
  }
  return [median(starts), median(searches)];
}

async function printCpu(locks: OpenApiLock[], count: number): Promise<void> {
  const cold: number[][] = [];
  for (const lock of locks) cold.push(await coldCosts(lock));
  const [few, many] = (await Promise.all(locks.map((lock) => serve(lock)))) as [Workerd, Workerd];
  const costs = await compare({
    few: requests(few, 4000, post),
    many: requests(many, 4000, post),
    http: requests(many, 600, overHttp),
    mcp: requests(many, 600, overMcp),
  });
  await Promise.all([few.stop(), many.stop()]);
  const ms = (micros = 0): number => micros / 1000;
  printTable(
    "CPU ms, by the size of the catalog",
    ["work", "5 tools", `${count.toLocaleString("en")} tools`],
    [
      ["starting workerd, and a first read", ...cold.map(([start]) => ms(start))],
      ["an isolate's first search", ...cold.map(([, first]) => ms(first))],
      ["a plain read", ms(costs.few), ms(costs.many)],
      ["a warm search over HTTP", undefined, ms(costs.http)],
      ["a warm search over MCP", undefined, ms(costs.mcp)],
    ],
  );
  printTable("Search, as ratios", RATIO_HEAD, [
    dearer("a warm search over HTTP, against a plain read", costs.http / costs.many),
    dearer("a warm search over MCP, against a plain read", costs.mcp / costs.many),
    dearer("a plain read, against one among 5 tools", costs.many / costs.few),
  ]);
}

async function printBytes([few, many]: OpenApiLock[]): Promise<void> {
  let sent = 0;
  const model = await listen((_request, body, response) => {
    sent = Buffer.byteLength(body);
    stream(response, eventsOf({ words: ["Hello."] }, 1)).end();
  });
  const rows = [];
  for (const [what, lock, agent] of [
    ["5 tools", few, "usual"],
    ["all the tools, with `search: false`", many, "shown-all"],
    ["all the tools, by default", many, "usual"],
  ] as [string, OpenApiLock, string][]) {
    const server = await serve(lock, model.url);
    const before = await readMeter(server);
    const greet = () =>
      ask(`${server.url}${API}/sessions/${randomUUID()}/runs`, { agent, input: "Hi" });
    sent = 0;
    await repeat(10, 1, greet);
    ok(sent > 0);
    rows.push([what, sent, ((await readMeter(server)).sessionBytes - before.sessionBytes) / 10]);
    await server.stop();
  }
  model.close();
  printTable("Bytes for a session's first run", ["agent", "sent to the model", "stored"], rows);
}

type Labelled = [descriptions: Record<string, string>, queries: [query: string, name: string][]];

async function printRecall(...[descriptions, queries]: Labelled): Promise<void> {
  const nameOf = (name: string): string => name.replace(/[^\w-]/g, "_");
  const tools = Object.entries(descriptions).map(([name, text]) => [nameOf(name), operation(text)]);
  const server = await serve(lockOf(Object.fromEntries(tools)));
  const places: number[] = [];
  for (const [query, name] of queries) {
    places.push((await find(server.url, query)).indexOf(`api.${nameOf(name)}`));
  }
  await server.stop();
  const recall = (count: number): number =>
    places.filter((place) => place >= 0 && place < count).length / places.length;
  printTable(
    "How often the right tool is found",
    ["tools", "queries", "first", "in the first five"],
    [[tools.length, queries.length, recall(1), recall(5)]],
  );
}

/** Few words, each in many operations, which is the dear case for an index. */
export function madeUpLock(length = 1234): OpenApiLock {
  const tools = Array.from({ length }, (_, n) => {
    const [verb, thing] = [VERBS[n % 5], THINGS[Math.floor(n / 5) % 10]];
    const summary = `${verb} a ${thing} of a repository in area ${n}`;
    const details = `The user must be allowed to ${verb} it in that organization. `.repeat(5);
    return [`${thing}_${verb}-${n}`, operation(`${summary}\n\n${details}`, THINGS.slice(n % 7))];
  });
  return lockOf(Object.fromEntries(tools));
}

function operation(description: string, fields: string[] = []): Operation {
  const each = <T>(value: (field: string) => T) =>
    Object.fromEntries(fields.map((field) => [`${field}_id`, value(field)]));
  const properties = each((field) => ({ type: "string", description: `The ID of the ${field}.` }));
  const parameters = each(() => ({ in: "query" }));
  return {
    method: "GET",
    path: "/",
    description,
    parameters,
    inputSchema: { type: "object", properties },
  };
}

function lockOf(tools: OpenApiLock["tools"]): OpenApiLock {
  const server = { name: "made up", version: "1" };
  return { lockVersion: 1, url: "http://127.0.0.1", openapi: "none.json", server, tools };
}
