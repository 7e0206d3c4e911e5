import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { API, ask, repeat } from "../harness/http.ts";
import { root } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";
import type { Workerd } from "../harness/workerd.ts";
import { installPeers, RUNNERS } from "./peers.ts";
import { serveRunner } from "./runs.ts";
import { callBack, DEFERRED, keylessWrite, run, startModel, TOOLPOST, write } from "./workloads.ts";

export interface Reading {
  /** Rows that SQL statements wrote, indexes included. */
  session: number;
  directory: number;
  /** Times that an alarm was set or cleared, and writes to the key-value API. Each is a row. */
  alarms: number;
  puts: number;
  written: number;
  read: number;
  /** Toolpost's calls to its objects. */
  requests: number;
  isAlarmSet: boolean;
  /** The size of all the databases. A reading does not clear these. */
  sessionBytes: number;
  directoryBytes: number;
}

export function serveMetered(main: string, modelUrl: string, effect = "read"): Promise<Workerd> {
  const wrapper = join(root, "bench/harness/meter.js");
  return serveRunner(main, modelUrl, { wrapper, vars: { EFFECT: effect } });
}

/** What the objects have done since the last reading. */
export async function readMeter({ url }: Workerd): Promise<Reading> {
  const reading = await ask<Reading>(`${url}/meter`);
  const { session, directory, alarms, puts } = reading;
  return { ...reading, written: session + directory + alarms + puts };
}

type Row = (string | number | undefined)[];

export async function rows(): Promise<void> {
  await installPeers();
  const model = await startModel();
  const slowModel = await startModel(250);
  const writer = await serveMetered(TOOLPOST, model.url, "write");
  const table = [
    ...(await runRows("Toolpost", await serveMetered(TOOLPOST, model.url))),
    ...(await runRows(
      "Toolpost, with a model that takes 1 s",
      await serveMetered(TOOLPOST, slowModel.url),
    )),
    ...(await runRows(
      "Toolpost, every tool a `write`",
      await serveMetered(TOOLPOST, model.url, "write"),
    )),
  ];
  // Each of the caller's logs makes its tables once.
  await repeat(200, 4, () => write(writer.url));
  table.push(
    rowOf(
      "Toolpost: a direct `write` without a key",
      await meterEach(writer, 400, () => keylessWrite(writer.url)),
    ),
    rowOf(
      "Toolpost: a direct `write` with a key",
      await meterEach(writer, 400, () => write(writer.url)),
    ),
    ...(await deferredRows(model.url)),
  );
  for (const [name, main] of Object.entries(RUNNERS).slice(1)) {
    table.push(...(await runRows(name, await serveMetered(main, model.url))));
  }
  const head = [
    "work",
    "written",
    "in the log",
    "in the directory",
    "alarms",
    "read",
    "object requests",
  ];
  printTable("Rows", head, table);

  const reader = await serveMetered(TOOLPOST, model.url);
  await ask(`${reader.url}${API}/sessions`);
  printTable(
    "Storage, bytes each",
    ["work", "in the log", "in the directory"],
    [
      ["a direct `write`", ...(await bytesOf(writer, 500, () => write(writer.url)))],
      ["a first run", ...(await bytesOf(reader, 100, () => run(reader.url)))],
      ["a later run", ...(await bytesOf(reader, 100, () => run(reader.url, "long")))],
    ],
  );
  await Promise.all([writer.stop(), reader.stop()]);
  model.close();
  slowModel.close();
}

/** Stops the server afterwards. */
async function runRows(name: string, server: Workerd): Promise<Row[]> {
  // The directory's shards and the owner's logs make their tables once, which is no cost of a run.
  if (name.startsWith("Toolpost")) {
    await ask(`${server.url}${API}/sessions`);
    await run(server.url, "earlier");
  }
  const first = await meter(server, () => run(server.url, "session"));
  const later = await meter(server, () => run(server.url, "session"));
  await server.stop();
  return [rowOf(`${name}: first run`, first), rowOf(`${name}: later run`, later)];
}

async function meter(server: Workerd, work: () => Promise<void>): Promise<Reading> {
  await readAtRest(server);
  await work();
  return readAtRest(server);
}

/** The mean of `count` pieces of work, one straight after another. */
export async function meterEach(
  server: Workerd,
  count: number,
  work: () => Promise<void>,
): Promise<Reading> {
  const total = await meter(server, () => repeat(count, 1, work));
  const means = Object.entries(total).map(([name, sum]) => [
    name,
    Math.round((10 * Number(sum)) / count) / 10,
  ]);
  return Object.fromEntries(means);
}

async function deferredRows(modelUrl: string): Promise<Row[]> {
  const server = await serveMetered(DEFERRED, modelUrl);
  const call = (name: string): Promise<unknown> =>
    ask(`${server.url}${API}/tools/jobs.${name}`, { id: randomUUID() });
  const plain = async (): Promise<void> => void (await call("now"));
  async function deferred(): Promise<void> {
    await call("later");
    await callBack(server.url);
  }
  await repeat(200, 4, plain);
  const reading = await meterEach(server, 200, deferred);
  await server.stop();
  return [rowOf("Toolpost: a deferred `write` without a key, with its callback", reading)];
}

/** Some writes come after the answer. */
function readAtRest(server: Workerd): Promise<Reading> {
  return setTimeout(250).then(() => readMeter(server));
}

function rowOf(what: string, reading: Reading): Row {
  const { written, session, directory, alarms, puts, read, requests } = reading;
  return [what, written, session + puts, directory, alarms, read, requests || undefined];
}

async function bytesOf(
  server: Workerd,
  count: number,
  work: () => Promise<void>,
): Promise<number[]> {
  const before = await readMeter(server);
  await repeat(count, 1, work);
  const after = await readAtRest(server);
  return (["sessionBytes", "directoryBytes"] as const).map(
    (size) => (after[size] - before[size]) / count,
  );
}
