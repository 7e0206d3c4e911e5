import { bundle } from "../harness/bundle.ts";
import { type Case, compare } from "../harness/measure.ts";
import { cheaper, printTable, RATIO_HEAD } from "../harness/report.ts";
import {
  startWorkerd,
  TOOLPOST_OBJECTS,
  type Workerd,
  type WorkerdOptions,
} from "../harness/workerd.ts";
import { installPeers, RUNNERS } from "./peers.ts";
import { firstRuns, laterRuns, startModel, TOOLPOST } from "./workloads.ts";

type Runner = keyof typeof RUNNERS;

/** Serves a contender with 50 tools and the model at `modelUrl`. */
export async function serveRunner(
  main: string,
  modelUrl: string,
  { minify, ...options }: WorkerdOptions & { minify?: boolean } = {},
): Promise<Workerd> {
  return startWorkerd(await bundle(main, { minify }), {
    objects: main === TOOLPOST ? TOOLPOST_OBJECTS : { SESSIONS: "Session" },
    ...options,
    vars: { TOOLS: "50", COMPATIBLE_BASE_URL: modelUrl, ...options.vars },
  });
}

export async function runs(): Promise<void> {
  await installPeers();
  const model = await startModel();
  const servers = new Map<Runner, Workerd>();
  for (const [name, main] of Object.entries(RUNNERS)) {
    servers.set(name as Runner, await serveRunner(main, model.url));
  }
  const casesOf = (make: (server: Workerd) => Case): Record<Runner, Case> =>
    Object.fromEntries(servers.entries().map(([name, server]) => [name, make(server)])) as never;
  // The fifty runs before each of these samples are the warm-up, for both workloads.
  const later = await compare(casesOf(laterRuns), { warmUps: 0 });
  const first = await compare(casesOf((server) => firstRuns(server, 10)));
  await Promise.all(servers.values().map((server) => server.stop()));
  model.close();

  printTable(
    "CPU ms for a run, at 50 tools",
    ["contender", "in a new session", "runs 51–60"],
    Array.from(servers.keys(), (name) => [name, first[name] / 1000, later[name] / 1000]),
  );
  const agents = "`@openai/agents`";
  const think = "`@cloudflare/think`";
  printTable("Runs against their targets", RATIO_HEAD, [
    cheaper(`a run in a new session, against ${agents}`, first[agents] / first.Toolpost, 1.5, 2),
    cheaper(`runs 51–60, against ${agents}`, later[agents] / later.Toolpost, 4, 8),
    cheaper(`a run in a new session, against ${think}`, first[think] / first.Toolpost, 6, 10),
    cheaper(`runs 51–60, against ${think}`, later[think] / later.Toolpost, 6, 10),
  ]);
}
