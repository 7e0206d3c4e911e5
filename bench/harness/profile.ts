import { readFileSync, writeFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { inspect } from "./inspector.ts";
import type { Case } from "./measure.ts";
import { printTable } from "./report.ts";

const SHOWN = 30;
const WARM_UPS = 2;
const SAMPLES = 3;

/** Prints where a case spends its time. `script` is the unminified bundle that its server runs. */
export async function printProfile(name: string, one: Case, script: string): Promise<void> {
  await one.prepare?.();
  for (let round = 0; round < WARM_UPS; round++) await one.load();
  await one.prepare?.();
  const inspector = await inspect(one.server);
  await inspector.ask("Profiler.enable");
  await inspector.ask("Profiler.setSamplingInterval", { interval: 100 });
  await inspector.ask("Profiler.start");
  for (let round = 0; round < SAMPLES; round++) await one.load();
  const { profile } = await inspector.ask<Profiler.StopReturnType>("Profiler.stop");
  inspector.close();
  writeFileSync(`${name}.cpuprofile`, JSON.stringify(profile));

  const sources = sourcesOf(script);
  const parents = new Map(
    profile.nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node])),
  );
  const place = ({ callFrame: { functionName, url, lineNumber } }: Profiler.ProfileNode): string =>
    `${functionName || "(anonymous)"} ${url.endsWith("worker.js") ? sources[lineNumber] : url}`.trim();
  const hits = new Map<string, number>();
  for (const node of profile.nodes) {
    const parent = parents.get(node.id);
    // A built-in has no file, so it is told apart by its caller.
    const key = node.callFrame.url || !parent ? place(node) : `${place(node)} ← ${place(parent)}`;
    if (!/^\((idle|program)\)/.test(key))
      hits.set(key, (hits.get(key) ?? 0) + (node.hitCount ?? 0));
  }
  const total = hits.values().reduce((sum, count) => sum + count);
  const rows = [...hits].sort(([, a], [, b]) => b - a).slice(0, SHOWN);
  printTable(
    `Self time in ${name}, of ${total} samples in the isolate (${name}.cpuprofile has them all)`,
    ["%", "function"],
    rows.map(([key, count]) => [(100 * count) / total, key]),
  );
}

/** The source file of each line, from the comments that the bundler leaves between modules. */
function sourcesOf(script: string): string[] {
  let source = "";
  return readFileSync(script, "utf8")
    .split("\n")
    .map((line) => {
      source = /^\/\/ \S*?((?:node_modules|src|bench)\/\S+)$/.exec(line)?.[1] ?? source;
      return source;
    });
}
