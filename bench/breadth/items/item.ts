// What an item is, and the requests that several of them make.
import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Call, Run } from "../../../src/api/types.ts";
import { API, ask, type Sent } from "../../harness/http.ts";
import { GREETING, type ScriptedCall, type Surroundings } from "../surroundings.ts";

/** Is done `count` times in a sample, and throws on a wrong answer. */
export type Work = (index: number) => Promise<unknown>;

/** `prepare` comes before each sample, and is not counted. */
type Ready = Work | { prepare(): Promise<unknown>; work: Work };

export interface Item {
  what: string;
  /** The usual size. The large one is ten times it, unless it is given. */
  sizes: [usual: number, large?: number];
  /** How often the work is done in one sample. */
  count: number;
  /** By default, `bench/breadth/worker.ts`. */
  worker?: string;
  vars?(size: number, around: Surroundings): Record<string, string>;
  /** Gets ready, and gives the work that is measured. */
  setUp(origin: string, size: number, around: Surroundings): Ready | Promise<Ready>;
}

export type Items = Record<string, Item>;

export function call<Output>(origin: string, tool: string, input: unknown): Promise<Call<Output>> {
  return ask(`${origin}${API}/tools/${tool}`, input, {
    headers: { "idempotency-key": randomUUID() },
  });
}

/** A run of one turn, in a new session unless one is given. */
export async function greet(
  origin: string,
  session: string = randomUUID(),
  sent?: Sent,
): Promise<void> {
  const body = { agent: "helper", input: GREETING };
  equal((await ask<Run>(`${origin}${API}/sessions/${session}/runs`, body, sent)).text, GREETING);
}

/** A run whose first turn makes these calls. Its answer is how many of them succeeded. */
export function runCalls(
  origin: string,
  length: number,
  make: (index: number) => ScriptedCall,
): Promise<Run> {
  return ask(`${origin}${API}/runs`, { agent: "manager", input: scriptOf(length, make) });
}

export function scriptOf(length: number, make: (index: number) => ScriptedCall): string {
  return JSON.stringify(Array.from({ length }, (_, index) => make(index)));
}

export function addressOf(origin: string, { sessionId, runId }: Run): string {
  return `${origin}${API}/sessions/${sessionId}/runs/${runId}`;
}

/** The run's text, once it has completed. */
export async function textOf(origin: string, run: Run): Promise<string | undefined> {
  const read = (): Promise<Run> => ask(addressOf(origin, run));
  return (await eventually(read, ({ status }) => status === "completed")).text;
}

/** For what follows an answer, such as the directory's lists. It looks ever less often, since looks cost CPU. */
export async function eventually<Value>(
  read: () => Promise<Value>,
  isDone: (value: Value) => boolean,
): Promise<Value> {
  for (let pauseMs = 20; ; pauseMs *= 1.5) {
    const value = await read();
    if (isDone(value)) return value;
    if (pauseMs > 20_000) throw new Error(`It stays ${JSON.stringify(value).slice(0, 500)}`);
    await setTimeout(pauseMs);
  }
}
