// Loads a Worker with writes while killing it, then audits it. docs/performance.md says what is checked.
import { hash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { program } from "commander";
import { bundle } from "../harness/bundle.ts";
import { printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "../harness/workerd.ts";
import { audit } from "./audit.ts";
import { auditTenant, readBooks } from "./audit-tenant.ts";
import { keepWriting } from "./clients.ts";
import { keepDeciding } from "./operator.ts";
import { count, keyOf, ROLES, record, TENANTS } from "./record.ts";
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
const keys = TENANTS.flatMap((tenant) =>
  Object.entries(ROLES).map(([role, grants]) => {
    const id = `${tenant}-${role}`;
    return { id, tenant, grants, sha256: hash("sha256", keyOf(id)) };
  }),
);
const server = await startWorkerd(await bundle("bench/stress/worker.ts"), {
  objects: TOOLPOST_OBJECTS,
  vars: {
    COUNTER_URL: counter.url,
    COMPATIBLE_BASE_URL: model.url,
    API_KEYS: JSON.stringify(keys),
  },
});

const load = new AbortController();
const people = [
  ...TENANTS.map((tenant) => keepDeciding(server.url, tenant, load.signal)),
  ...Array.from({ length: sessions }, (_, n) =>
    keepWriting(server.url, `${TENANTS[n % 2]}-user${(n >> 1) % 2}`, load.signal),
  ),
];
for (let kill = 1; kill <= kills && record.faults.length === 0; kill++) {
  const due = (writes * kill) / kills;
  while (record.effects.length < due && record.faults.length === 0) await setTimeout(10);
  // Everyone leaves before the last crash, so only alarms can finish what it cuts off.
  if (kill === kills) load.abort();
  await server.stop();
  // What the dead process had sent is heard before the next begins.
  await setTimeout(50);
  record.kills++;
  await server.crash();
  count("`kill -9`s");
  console.error(`kill ${kill} of ${kills}, after ${record.effects.length} writes`);
}
load.abort();
await Promise.all(people);

record.lastHeardAt = Date.now();
while (Date.now() - record.lastHeardAt < QUIET_MS) await setTimeout(100);
// History and usage come first, since reading a call or a run would also recover it.
const books = await Promise.all(TENANTS.map((tenant) => readBooks(server.url, tenant)));
await audit(server.url);
for (const book of books) await auditTenant(server.url, book, startedAt);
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
