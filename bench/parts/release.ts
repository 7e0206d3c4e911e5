// This checkout beside the last release and the floor: warm requests, an isolate's first, and runs.
import { execSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { type Surroundings, startSurroundings } from "../breadth/surroundings.ts";
import { bundle } from "../harness/bundle.ts";
import { ask } from "../harness/http.ts";
import { REVISIONS } from "../harness/mcp.ts";
import { type Case, compare } from "../harness/measure.ts";
import { root, scratch } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import * as work from "./workloads.ts";

const RELEASE = "6b3b235";
const [OLD, NEW] = REVISIONS;

const WARM: Record<string, work.Request> = {
  "`POST tools/{name}`": work.post,
  [`\`tools/call\`, ${OLD}`]: work.mcpCall(OLD),
  [`\`tools/call\`, ${NEW}`]: work.mcpCall(NEW),
  "`initialize`": work.initialize,
  [`\`prompts/get\`, ${OLD}`]: work.getPrompt(OLD),
  [`\`prompts/get\`, ${NEW}`]: work.getPrompt(NEW),
  [`\`resources/read\`, ${OLD}`]: work.readResource(OLD),
  [`\`resources/read\`, ${NEW}`]: work.readResource(NEW),
};

const FIRST: Record<string, work.Request> = {
  "`POST tools/{name}`": work.post,
  "`initialize`": work.initialize,
  "a remote read": work.remoteRead,
  "a run": (origin) => work.run(origin),
};

export async function release({ only = ["warm", "first"] }: { only?: string[] }): Promise<void> {
  const around = await startSurroundings();
  const libraries = [root, checkOut(RELEASE)];
  const servers = await Promise.all(libraries.map((library) => serve(library, around)));

  async function print(
    title: string,
    requests: Record<string, work.Request>,
    caseOf: (server: Workerd, request: work.Request) => Case,
  ): Promise<void> {
    const cases = Object.entries(requests).flatMap(([row, request]) =>
      servers.map((server, side) => [`${row} ${side}`, caseOf(server, request)]),
    );
    const costs = await compare<string>(Object.fromEntries(cases), { warmUps: 2, rounds: 11 });
    const rows = Object.keys(requests).map((row) => {
      const [now = 0, then = 0] = [0, 1].map((side) => costs[`${row} ${side}`]);
      return [row, now, then, `${(now / then).toFixed(2)}×`];
    });
    printTable(title, ["request", "Toolpost", "0.1.0", "ratio"], rows);
  }

  if (only.includes("warm")) {
    await print("CPU µs for a warm request", WARM, (server, request) =>
      work.requests(server, 2000, request),
    );
  }
  if (only.includes("first")) {
    await print("CPU µs for an isolate's first request", FIRST, firstRequest);
  }
  await Promise.all([around.close(), ...servers.map((server) => server.stop())]);
}

/** `/health` takes what workerd itself does once, and Hono's building of its router. */
export function firstRequest(server: Workerd, request: work.Request): Case {
  return {
    server,
    count: 1,
    prepare: () => server.crash().then(() => ask(`${server.url}/health`)),
    load: () => request(server.url),
  };
}

async function serve(library: string, { options }: Surroundings): Promise<Workerd> {
  const script = await bundle(work.MIXED, { library });
  return startWorkerd(script, { ...options, objects: TOOLPOST_OBJECTS });
}

/** A commit's source, on today's packages. */
function checkOut(commit: string): string {
  const folder = scratch();
  execSync(`git archive ${commit} src | tar -x -C "${folder}"`, { cwd: root });
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  return folder;
}
