// Everything beside the main workloads, at a usual size and at ten times it.
import { setTimeout } from "node:timers/promises";
import { bundle } from "../harness/bundle.ts";
import { repeat } from "../harness/http.ts";
import { inspect } from "../harness/inspector.ts";
import { type Case, compare } from "../harness/measure.ts";
import { format, printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "../harness/workerd.ts";
import { printCliCosts } from "./cli.ts";
import { ITEMS, type Item } from "./items.ts";
import { type Surroundings, startSurroundings } from "./surroundings.ts";

/** The platform's limit. A Worker that needs more crashes, and so fails the benchmark. */
const HEAP_LIMIT_MB = 128;

export async function breadth(only = [...Object.keys(ITEMS), "cli"]): Promise<void> {
  const around = await startSurroundings();
  const rows = [];
  for (const [name, item] of Object.entries(ITEMS)) {
    if (!only.includes(name)) continue;
    console.error(`${name}…`);
    const [size, largeSize = size * 10] = item.sizes;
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

function pair(usual: number, large: number): string {
  return `${format(usual)} → ${format(large)}`;
}

/** Each size has a process of its own, so that neither inherits the other's storage or heap. */
async function caseOf({ count, setUp }: Item, size: number, around: Surroundings): Promise<Case> {
  const server = await startWorkerd(await bundle("bench/breadth/worker.ts"), {
    ...around.options,
    objects: TOOLPOST_OBJECTS,
    heapLimitMb: HEAP_LIMIT_MB,
    inspect: true,
  });
  const work = await setUp(server.url, size, around);
  return { server, count, load: () => repeat(count, 1, work) };
}

/** The most that is seen during one more sample, buffers and uncollected garbage included. */
async function peakHeapMb({ server, load }: Case): Promise<number> {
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
