import { bundle } from "../harness/bundle.ts";
import type { Case } from "../harness/measure.ts";
import { printProfile } from "../harness/profile.ts";
import type { Workerd } from "../harness/workerd.ts";
import { serveRunner } from "./runs.ts";
import * as work from "./workloads.ts";

export const PROFILES: Record<string, (server: Workerd) => Case> = {
  post: (server) => work.requests(server, 4000, work.post),
  execute: (server) => work.requests(server, 4000, work.execute),
  call: (server) => work.requests(server, 4000, work.mcpCall("2026-07-28")),
  "call-2025": (server) => work.requests(server, 4000, work.mcpCall("2025-06-18")),
  list: (server) => work.requests(server, 1000, work.mcpList("2026-07-28")),
  write: (server) => work.requests(server, 500, work.write),
  run: (server) => work.firstRuns(server, 40),
  "later-run": work.laterRuns,
};

export async function profile(name: string): Promise<void> {
  const model = await work.startModel();
  const vars = { EFFECT: name === "write" ? "write" : "read" };
  const server = await serveRunner(work.TOOLPOST, model.url, {
    vars,
    minify: false,
    inspect: true,
  });
  const script = await bundle(work.TOOLPOST, { minify: false });
  await printProfile(name, PROFILES[name]?.(server) as Case, script);
  await server.stop();
  model.close();
}
