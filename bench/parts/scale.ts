// What a page costs as history grows. Each size has a Worker of its own, with 1,000 equal tenants.
import { hash } from "node:crypto";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { bundle } from "../harness/bundle.ts";
import { API, ask, readInbox, repeat } from "../harness/http.ts";
import { compare } from "../harness/measure.ts";
import { root } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import { readMeter } from "./rows.ts";

const TENANTS = 1000;
const SIZES = [100_000, 1_000_000];
const PAGE = 50;

const KEY = "the-key-of-one-tenant-in-the-benchmark";
const IN_TENANT = { headers: { authorization: `Bearer ${KEY}` } };

/** With how many items its answer must have, and who asks if not the operator. */
const PAGES: [what: string, path: string, items: number, sent?: typeof IN_TENANT][] = [
  ["a tenant's history", `history?limit=${PAGE}`, PAGE, IN_TENANT],
  ["a tenant's inbox", `calls?limit=${PAGE}`, PAGE, IN_TENANT],
  ["a tenant's history, by a filter that nothing passes", "history?status=error", 0, IN_TENANT],
  ["a tenant's usage by owner", "usage?by=owner", 8, IN_TENANT],
  ["every tenant's history", `history?limit=${PAGE}`, PAGE],
  ["every tenant's usage by tenant", "usage?by=tenant", TENANTS],
  ["every tenant's usage by tool", "usage?by=tool", 2],
];

export async function scale(): Promise<void> {
  const script = await bundle("bench/workers/scale.ts");
  const small = await serveFilled(script, SIZES[0] as number);
  const large = await serveFilled(script, SIZES[1] as number);
  const table = [];
  for (const [what, path, items, sent] of PAGES) {
    const count = sent ? 5 : 1;
    const caseOf = (server: Workerd) => ({
      server,
      count,
      prepare: () => readMeter(server),
      load: () =>
        repeat(count, 1, async () => {
          const page = await ask<Record<string, unknown[]>>(
            `${server.url}${API}/${path}`,
            undefined,
            sent,
          );
          const { length } = page.calls ?? page.rows ?? [];
          if (length !== items) throw new Error(`${path} gave ${length} items, not ${items}.`);
        }),
    });
    const cpu = await compare({ small: caseOf(small), large: caseOf(large) });
    const readings = [await readMeter(small), await readMeter(large)];
    const growth = `${(cpu.large / cpu.small).toFixed(1)}×`;
    table.push([
      what,
      cpu.small / 1000,
      cpu.large / 1000,
      growth,
      ...readings.map(({ read }) => read / count),
    ]);
  }
  const columns = (unit: string): string[] =>
    SIZES.map((size) => `${unit}, ${size.toLocaleString("en")}`);
  printTable(
    "A page, by entries in all",
    ["page", ...columns("CPU ms"), "growth", ...columns("rows read")],
    table,
  );
  const { directoryBytes } = await readMeter(large);
  console.log(`A million entries take ${Math.round(directoryBytes / 1e6)} MB.\n`);
  await Promise.all([small.stop(), large.stop()]);
}

async function serveFilled(script: string, size: number): Promise<Workerd> {
  const key = { id: "manager", tenant: "t0", grants: ["*"], sha256: hash("sha256", KEY) };
  const server = await startWorkerd(script, {
    objects: TOOLPOST_OBJECTS,
    wrapper: join(root, "bench/harness/meter.js"),
    vars: { API_KEYS: JSON.stringify([key]) },
  });
  // The inbox reads each call from its log, so the measured tenant's are real. They come first,
  // since the first change after a deploy has the log of every waiting call revisited.
  await repeat(PAGE, 4, (number) =>
    ask(`${server.url}${API}/tools/orders.refund`, { orderId: `B-${number}` }, IN_TENANT),
  );
  while ((await readInbox(server.url, IN_TENANT)).length < PAGE) await setTimeout(100);
  await repeat(TENANTS, 2, async (number) => {
    await ask(`${server.url}/fill`, {
      tenant: `t${number}`,
      entries: size / TENANTS,
      waits: number > 0,
    });
    // The meter keeps every cursor until it is read.
    await readMeter(server);
  });
  return server;
}
