import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ask, repeat } from "../harness/http.ts";
import { root } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";
import type { Workerd } from "../harness/workerd.ts";
import { installPeers, RUNNERS } from "./peers.ts";
import { serveRunner } from "./runs.ts";
import { post, run, startModel, TOOLPOST } from "./workloads.ts";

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

export async function rows(): Promise<void> {
  await installPeers();
  const model = await startModel();
  const table: (string | number | undefined)[][] = [];
  const count = async (
    server: Workerd,
    what: string,
    work: () => Promise<void>,
    budget?: number,
  ) => {
    await setTimeout(200).then(() => readMeter(server));
    await work();
    const { written, session, directory, alarms, puts, read, requests } = await setTimeout(
      300,
    ).then(() => readMeter(server));
    table.push([
      what,
      written,
      budget,
      session + puts,
      directory,
      alarms,
      read,
      requests || undefined,
    ]);
  };

  const contenders = Object.entries(RUNNERS).map(([name, main]) => ({
    name,
    main,
    effect: "read",
  }));
  contenders.splice(1, 0, {
    name: "Toolpost, every tool a `write`",
    main: TOOLPOST,
    effect: "write",
  });
  for (const { name, main, effect } of contenders) {
    const server = await serveMetered(main, model.url, effect);
    const isBudgeted = name === "Toolpost";
    // The directory's shards make their tables once, which is no cost of a run.
    if (main === TOOLPOST) await ask(`${server.url}/agents/api/v1/sessions`);
    await count(
      server,
      `${name}: first run`,
      () => run(server.url, "s"),
      isBudgeted ? 40 : undefined,
    );
    await count(
      server,
      `${name}: later run`,
      () => run(server.url, "s"),
      isBudgeted ? 25 : undefined,
    );
    if (effect === "write") {
      const write = (): Promise<void> =>
        post(server.url, { headers: { "idempotency-key": randomUUID() } });
      await repeat(200, 4, write);
      await count(server, "Toolpost: a direct `write`", write);
    }
    await server.stop();
  }
  model.close();
  printTable(
    "Rows",
    [
      "work",
      "written",
      "at most",
      "in the session",
      "in the directory",
      "alarms",
      "read",
      "object requests",
    ],
    table,
  );
}
