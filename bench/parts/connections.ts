// What a connection adds to a read, once the isolate has the caller's token.
import { equal } from "node:assert/strict";
import { bundle } from "../harness/bundle.ts";
import { API, send } from "../harness/http.ts";
import { REVISIONS } from "../harness/mcp.ts";
import { compare } from "../harness/measure.ts";
import { dearer, printTable, RATIO_HEAD } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import { mcpCall, post, requests, TOOLPOST } from "./workloads.ts";

const ROWS = { "`POST tools/{name}`": post, "MCP `tools/call`": mcpCall(REVISIONS[1]) };

export async function connections(): Promise<void> {
  const vars = { TOOLS: "50", CONNECTIONS_KEY: "b".repeat(64) };
  const serve = async (main: string): Promise<Workerd> =>
    startWorkerd(await bundle(main), { vars, objects: TOOLPOST_OBJECTS });
  const plain = await serve(TOOLPOST);
  const connected = await serve("bench/workers/connected.ts");
  const url = `${connected.url}${API}/connections/records`;
  equal((await send(url, { token: "t".repeat(40) }, { method: "PUT" })).status, 204);

  const rows = [];
  for (const [row, request] of Object.entries(ROWS)) {
    const cases = {
      plain: requests(plain, 4000, request),
      connected: requests(connected, 4000, request),
    };
    const costs = await compare(cases, { warmUps: 2, rounds: 11 });
    const what = `${row}, ${costs.connected.toFixed(0)} µs against ${costs.plain.toFixed(0)}`;
    rows.push(dearer(what, costs.connected / costs.plain));
  }
  await Promise.all([plain.stop(), connected.stop()]);
  printTable("A read with a connection, against one without", RATIO_HEAD, rows);
}
