import { readdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import type { Workerd } from "./workerd.ts";

const ROUNDS = 5;

export interface Case {
  server: Workerd;
  /** Requests, or runs, in one sample. */
  count: number;
  /** Comes before each sample, and is not counted. */
  prepare?(): Promise<unknown>;
  /** Makes `count` requests, and throws on a wrong answer. */
  load(): Promise<unknown>;
}

/** The median CPU µs for each case's request. Every round takes one sample of each case. */
export async function compare<Name extends string>(
  cases: Record<Name, Case>,
  { warmUps = 1, rounds = ROUNDS } = {},
): Promise<Record<Name, number>> {
  const entries = Object.entries<Case>(cases).map(([name, one]) => ({
    name,
    one,
    samples: [] as number[],
  }));
  for (let round = -warmUps; round < rounds; round++) {
    for (const { one, samples } of entries) {
      const cost = await sample(one);
      if (round >= 0) samples.push(cost);
    }
  }
  const medians = entries.map(({ name, samples }) => [name, median(samples)]);
  return Object.fromEntries(medians);
}

async function sample({ server, count, prepare, load }: Case): Promise<number> {
  await prepare?.();
  const before = await cpuAtRest(server);
  await load();
  return ((await cpuAtRest(server)) - before) / count;
}

/** The process's CPU µs so far, once it has finished what it does after answering. */
export async function cpuAtRest({ pid }: Workerd): Promise<number> {
  let before = cpuOf(pid);
  for (let tries = 0; tries < 100; tries++) {
    await setTimeout(20);
    const now = cpuOf(pid);
    if (now - before < 200) return now;
    before = now;
  }
  return before;
}

/** Linux counts each thread's time on a CPU in nanoseconds. */
function cpuOf(pid: number): number {
  const times = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10),
  );
  return times.reduce((sum, time) => sum + time) / 1000;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}
