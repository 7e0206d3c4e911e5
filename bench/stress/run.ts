// Loads a Worker with writes while killing it, then audits it. docs/performance.md says what is checked.
import { setTimeout } from "node:timers/promises";
import { program } from "commander";
import { bundle } from "../harness/bundle.ts";
import { printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "../harness/workerd.ts";
import { audit } from "./audit.ts";
import { keepWriting } from "./clients.ts";
import { keepDeciding } from "./operator.ts";
import { count, record } from "./record.ts";
import { startCounter, startFlakyModel } from "./stand-ins.ts";

const FULL = { sessions: 200, writes: 10_000, kills: 25, limitMs: 900_000 };
const SHORT = { sessions: 30, writes: 800, kills: 5, limitMs: 180_000 };

/** Long enough for the alarm, due two seconds after a crash, and a model's retries. */
const QUIET_MS = 8000;
/** HTTP, JSON-RPC, MCP and runs, and the writes that are lost on purpose. */
const INTERFACES = 5;
const FAULTS_SHOWN = 20;

program
  .name("npm run stress --")
  .option("--short", "a smaller load, for CI")
  .option("--seed <text>", "what every random choice follows from", "1")
  .parse();
record.seed = program.opts().seed;
const { sessions, writes, kills, limitMs } = program.opts().short ? SHORT : FULL;

process.on("SIGINT", () => process.exit(130));
setTimeout(limitMs, undefined, { ref: false }).then(() => {
  record.faults.push(`The load and the audit took more than ${limitMs / 1000} s.`);
  finish();
});

const startedAt = Date.now();
const counter = await startCounter();
const model = await startFlakyModel();
const server = await startWorkerd(await bundle("bench/stress/worker.ts"), {
  objects: TOOLPOST_OBJECTS,
  vars: { COUNTER_URL: counter.url, COMPATIBLE_BASE_URL: model.url },
});

const load = new AbortController();
const people = [
  keepDeciding(server.url, load.signal),
  ...Array.from({ length: sessions }, () => keepWriting(server.url, load.signal)),
];
for (let kill = 1; kill <= kills && record.faults.length === 0; kill++) {
  const due = (writes * kill) / kills;
  while (record.effects.length < due && record.faults.length === 0) await setTimeout(10);
  // Everyone leaves before the last crash, so only alarms can finish what it cuts off.
  if (kill === kills) load.abort();
  await server.crash();
  count("`kill -9`s");
  console.error(`kill ${kill} of ${kills}, after ${record.effects.length} writes`);
}
load.abort();
await Promise.all(people);

record.lastHeardAt = Date.now();
while (Date.now() - record.lastHeardAt < QUIET_MS) await setTimeout(100);
await audit(server.url);
finish();

function finish(): never {
  const { effects, faults, tally } = record;
  const byInterface = Map.groupBy(effects, ({ op }) => /^(run|[^/]+)/.exec(op)?.[0]);
  // A Worker that refused everything would repeat nothing, and prove nothing.
  if (byInterface.size < INTERFACES) faults.push("Some interface made no write.");
  if ((tally.get("runs completed") ?? 0) <= (tally.get("runs failed") ?? 0)) {
    faults.push("No more runs completed than failed.");
  }
  printTable(
    "Stress",
    ["what", "count"],
    [
      ["seed", record.seed],
      ["concurrent sessions", sessions],
      ["writes", effects.length],
      ...Array.from(byInterface, ([name, { length }]) => [
        name === "lost" ? "writes that always lose their answer" : `writes by ${name}`,
        length,
      ]).sort(),
      ...[...tally].sort(),
      ["seconds", Math.round((Date.now() - startedAt) / 1000)],
      ["**faults**", faults.length],
    ],
  );
  for (const fault of faults.slice(0, FAULTS_SHOWN)) console.error(fault);
  if (faults.length > 0) console.error(`workerd's last errors:\n${server.errors().slice(-4000)}`);
  process.exit(faults.length > 0 ? 1 : 0);
}
