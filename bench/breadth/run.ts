// Everything beside the main workloads, at a usual size and at ten times it.
import { setTimeout } from "node:timers/promises";
import { bundle } from "../harness/bundle.ts";
import { repeat } from "../harness/http.ts";
import { inspect } from "../harness/inspector.ts";
import { type Case, compare } from "../harness/measure.ts";
import { printProfile } from "../harness/profile.ts";
import { format, printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "../harness/workerd.ts";
import { printCliCosts } from "./cli.ts";
import { ITEMS } from "./items/index.ts";
import type { Item } from "./items/item.ts";
import { type Surroundings, startSurroundings } from "./surroundings.ts";

/** The platform's limit. A Worker that needs more crashes, and so fails the benchmark. */
const HEAP_LIMIT_MB = 128;

const WORKER = "bench/breadth/worker.ts";

export async function breadth(only = [...Object.keys(ITEMS), "cli"]): Promise<void> {
  const around = await startSurroundings();
  const rows = [];
  for (const [name, item] of itemsOf(only)) {
    console.error(`${name}…`);
    const [size, largeSize] = sizesOf(item);
    const usual = await caseOf(item, size, around);
    const large = await caseOf(item, largeSize, around);
    const cpu = await compare({ usual, large }, { warmUps: 2 });
    rows.push([
      item.what,
      pair(size, largeSize),
      pair(cpu.usual / 1000, cpu.large / 1000),
      `${(cpu.large / cpu.usual).toFixed(1)}×`,
      pair(await peakHeapMb(usual), await peakHeapMb(large)),
    ]);
    await Promise.all([usual.server.stop(), large.server.stop()]);
  }
  await around.close();
  printTable("Breadth", ["work", "N", "CPU ms", "growth", "peak heap, MB"], rows);
  if (only.includes("cli")) printCliCosts();
}

/** Prints where each item spends its time at its large size. */
export async function profileBreadth(only = Object.keys(ITEMS)): Promise<void> {
  const around = await startSurroundings();
  for (const [name, item] of itemsOf(only)) {
    const large = await caseOf(item, sizesOf(item)[1], around, { minify: false });
    await printProfile(name, large, await bundle(item.worker ?? WORKER, { minify: false }));
    await large.server.stop();
  }
  await around.close();
}

function itemsOf(names: string[]): [string, Item][] {
  return Object.entries(ITEMS).filter(([name]) => names.includes(name));
}

function sizesOf({ sizes: [usual, large = usual * 10] }: Item): [number, number] {
  return [usual, large];
}

function pair(usual: number, large: number): string {
  return `${format(usual)} → ${format(large)}`;
}

/** Each size has a process of its own, so that neither inherits the other's storage or heap. */
async function caseOf(
  { count, worker = WORKER, vars, setUp }: Item,
  size: number,
  around: Surroundings,
  { minify = true } = {},
): Promise<Case> {
  const server = await startWorkerd(await bundle(worker, { minify }), {
    ...around.options,
    vars: { ...around.options.vars, ...vars?.(size, around) },
    objects: TOOLPOST_OBJECTS,
    heapLimitMb: HEAP_LIMIT_MB,
    inspect: true,
  });
  const ready = await setUp(server.url, size, around);
  const { prepare, work } = typeof ready === "function" ? { work: ready } : ready;
  return { server, count, prepare, load: () => repeat(count, 1, work) };
}

/** The most that is seen during one more sample, buffers and uncollected garbage included. */
async function peakHeapMb({ server, prepare, load }: Case): Promise<number> {
  await prepare?.();
  const inspector = await inspect(server);
  let peak = 0;
  let isLoading = true;
  const watch = async (): Promise<void> => {
    for (let again = true; again; await setTimeout(5)) {
      again = isLoading;
      const heap = await inspector.ask<{ usedSize: number; backingStorageSize: number }>(
        "Runtime.getHeapUsage",
      );
      peak = Math.max(peak, heap.usedSize + heap.backingStorageSize);
    }
  };
  const watching = watch();
  await load();
  isLoading = false;
  await watching;
  inspector.close();
  return peak / 1e6;
}
