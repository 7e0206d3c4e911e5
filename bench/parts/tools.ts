import { bundle } from "../harness/bundle.ts";
import { REVISIONS } from "../harness/mcp.ts";
import { type Case, compare } from "../harness/measure.ts";
import { cheaper, dearer, printTable, RATIO_HEAD } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import { installPeers } from "./peers.ts";
import { execute, mcpCall, mcpList, post, type Request, requests, TOOLPOST } from "./workloads.ts";

const [OLD, NEW] = REVISIONS;
const CALL = "MCP `tools/call`";
const LIST = "MCP `tools/list`";
const POST = "`POST tools/{name}`";
const EXECUTE = "`POST execute`";

/** Each row's request, and how many of it make a sample: enough to include its garbage collection. */
const ROWS: [row: string, request: Request, counts: Record<string, number>][] = [
  [`${CALL}, ${OLD}`, mcpCall(OLD), { Toolpost: 4000, floor: 4000, "mcp-lite": 4000, SDK: 600 }],
  [`${CALL}, ${NEW}`, mcpCall(NEW), { Toolpost: 4000, SDK: 600, five: 4000, fiveHundred: 4000 }],
  [`${LIST}, ${OLD}`, mcpList(OLD), { Toolpost: 1000, floor: 1000, "mcp-lite": 1000, SDK: 100 }],
  [`${LIST}, ${NEW}`, mcpList(NEW), { Toolpost: 1000, SDK: 100 }],
  [POST, post, { Toolpost: 4000, floor: 4000, five: 4000, fiveHundred: 4000 }],
  [EXECUTE, execute, { Toolpost: 4000, floor: 4000 }],
];

export async function tools(): Promise<void> {
  await installPeers();
  const serve = async (main: string, count = 50): Promise<Workerd> =>
    startWorkerd(await bundle(main), {
      vars: { TOOLS: String(count) },
      objects: main === TOOLPOST ? TOOLPOST_OBJECTS : {},
    });
  const servers: Record<string, Workerd> = {
    Toolpost: await serve(TOOLPOST),
    floor: await serve("bench/workers/floor.ts"),
    "mcp-lite": await serve("bench/peers/mcp-lite.ts"),
    SDK: await serve("bench/workers/sdk.ts"),
    five: await serve(TOOLPOST, 5),
    fiveHundred: await serve(TOOLPOST, 500),
  };
  const cases: Record<string, Case> = {};
  for (const [row, request, counts] of ROWS) {
    for (const [name, count] of Object.entries(counts)) {
      cases[`${row} ${name}`] = requests(servers[name] as Workerd, count, request);
    }
  }
  const costs = await compare(cases, { warmUps: 2, rounds: 11 });
  await Promise.all(Object.values(servers).map((server) => server.stop()));

  printTable(
    "CPU µs for a request, at 50 tools",
    [
      "request",
      "Toolpost",
      "floor",
      "mcp-lite",
      "official SDK",
      "Toolpost, 5 tools",
      "Toolpost, 500 tools",
    ],
    ROWS.map(([row]) => [row, ...Object.keys(servers).map((name) => costs[`${row} ${name}`])]),
  );
  const ratio = (row: string, over: string, under: string): number =>
    Number(costs[`${row} ${over}`]) / Number(costs[`${row} ${under}`]);
  const againstSdk = (row: string) =>
    cheaper(`${row}, against the official SDK`, ratio(row, "SDK", "Toolpost"));
  printTable("Tool calls, as ratios", RATIO_HEAD, [
    ...REVISIONS.map((revision) => againstSdk(`${CALL}, ${revision}`)),
    ...REVISIONS.map((revision) => againstSdk(`${LIST}, ${revision}`)),
    dearer(`${CALL}, ${OLD}, against mcp-lite`, ratio(`${CALL}, ${OLD}`, "Toolpost", "mcp-lite")),
    ...[`${CALL}, ${OLD}`, POST, EXECUTE].map((row) =>
      dearer(`${row}, against the floor`, ratio(row, "Toolpost", "floor")),
    ),
    ...[`${CALL}, ${NEW}`, POST].map((row) =>
      dearer(`${row}, 500 tools against 5`, ratio(row, "fiveHundred", "five")),
    ),
  ]);
}
