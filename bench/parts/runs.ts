import { setTimeout } from "node:timers/promises";
import { bundle } from "../harness/bundle.ts";
import { repeat } from "../harness/http.ts";
import { type Case, compare } from "../harness/measure.ts";
import { cheaper, dearer, printTable, RATIO_HEAD } from "../harness/report.ts";
import {
  startWorkerd,
  TOOLPOST_OBJECTS,
  type Workerd,
  type WorkerdOptions,
} from "../harness/workerd.ts";
import { installPeers, RUNNERS } from "./peers.ts";
import { DEFERRED, firstRuns, laterRuns, run, startModel, TOOLPOST } from "./workloads.ts";

/** workerd drops an object from memory after ten idle seconds. */
const EVICTION_MS = 12_000;

type Runner = keyof typeof RUNNERS;

/** Serves a contender with 50 tools and the model at `modelUrl`. */
export async function serveRunner(
  main: string,
  modelUrl: string,
  { minify, ...options }: WorkerdOptions & { minify?: boolean } = {},
): Promise<Workerd> {
  return startWorkerd(await bundle(main, { minify }), {
    objects: main === TOOLPOST || main === DEFERRED ? TOOLPOST_OBJECTS : { SESSIONS: "Session" },
    ...options,
    vars: { TOOLS: "50", COMPATIBLE_BASE_URL: modelUrl, ...options.vars },
  });
}

type CasesOf = (make: (server: Workerd, name: Runner) => Case) => Record<Runner, Case>;

async function withRunners<T>(measure: (casesOf: CasesOf) => Promise<T>): Promise<T> {
  await installPeers();
  const model = await startModel();
  const servers = new Map<Runner, Workerd>();
  for (const [name, main] of Object.entries(RUNNERS)) {
    servers.set(name as Runner, await serveRunner(main, model.url));
  }
  const result = await measure(
    (make) =>
      Object.fromEntries(
        servers.entries().map(([name, server]) => [name, make(server, name)]),
      ) as never,
  );
  await Promise.all(servers.values().map((server) => server.stop()));
  model.close();
  return result;
}

/** A run in a session of 50 or so, whose object has been idle long enough to leave memory. */
export async function cold(): Promise<void> {
  const sessions = Array.from({ length: 5 }, (_, index) => `cold-${index}`);
  const costs = await withRunners(async (casesOf) => {
    const cases = casesOf((server, name) => ({
      server,
      count: sessions.length,
      // Every contender is idle during the first one's pause.
      prepare: async () => name === "Toolpost" && setTimeout(EVICTION_MS),
      load: () => repeat(sessions.length, 1, (index) => run(server.url, sessions[index])),
    }));
    for (const { load } of Object.values(cases)) await repeat(50, 1, load);
    return compare(cases, { warmUps: 0 });
  });
  printTable(
    "CPU ms for a run that wakes its object",
    ["contender", "runs 51–55"],
    Object.entries(costs).map(([name, cost]) => [name, cost / 1000]),
  );
}

export async function runs(): Promise<void> {
  const { later, first } = await withRunners(async (casesOf) => ({
    // The fifty runs before each of these samples are the warm-up, for both workloads.
    later: await compare(casesOf(laterRuns), { warmUps: 0 }),
    first: await compare(casesOf((server) => firstRuns(server, 10))),
  }));

  printTable(
    "CPU ms for a run, at 50 tools",
    ["contender", "in a new session", "runs 51–60"],
    (Object.keys(first) as Runner[]).map((name) => [name, first[name] / 1000, later[name] / 1000]),
  );
  const agents = "`@openai/agents`";
  const think = "`@cloudflare/think`";
  printTable("Runs, as ratios", RATIO_HEAD, [
    dearer("a run in a new session, against the floor", first.Toolpost / first.floor),
    dearer("runs 51–60, against the floor", later.Toolpost / later.floor),
    cheaper(`a run in a new session, against ${agents}`, first[agents] / first.Toolpost),
    cheaper(`runs 51–60, against ${agents}`, later[agents] / later.Toolpost),
    cheaper(`a run in a new session, against ${think}`, first[think] / first.Toolpost),
    cheaper(`runs 51–60, against ${think}`, later[think] / later.Toolpost),
  ]);
}
