import type { ToolContract, Toolset } from "../../catalog/agent.ts";
import type { StoredRuns } from "../../runs/history/window.ts";
import {
  type RunState,
  runStateOf,
  type StoredRun,
  type Summary,
  summariesOf,
} from "../../runs/state.ts";
import { firstRowOf, JOB_RANGES, type Store } from "./store.ts";

/**
 * What a session's runs share in storage: where the conversation begins, its latest summary, and
 * tool contracts. The methods that write belong inside a commit.
 */
export class Conversation implements StoredRuns {
  readonly #store: Store;
  readonly limit: number;

  /** `resultChars` is how much of a result a model is shown. */
  constructor(store: Store, resultChars: number) {
    this.#store = store;
    this.limit = resultChars;
  }

  read = <T>(row: number): T => this.#store.readValue(row);

  first(): number {
    return this.#store.getKey("start") ?? JOB_RANGES.runs + 1;
  }

  *between(first: number, last: number): Generator<[number, RunState]> {
    for (const [job, events] of this.#store.readJobs<StoredRun>(first, last)) {
      yield [job, runStateOf(events)];
    }
  }

  latestSummary(): Summary | undefined {
    const job = this.#store.getKey("summary") ?? 0;
    if (job < this.first()) return undefined;
    const [, run] = [...this.between(job, job)][0] ?? [];
    return run && summariesOf(job, run).findLast(({ onlyFor }) => !onlyFor);
  }

  markSummarised(job: number): void {
    this.#store.setKey("summary", job);
  }

  /** Later runs see none of the earlier ones, which stay stored. */
  reset(by: string): void {
    const start = this.#store.nextJob(JOB_RANGES.runs);
    this.#writeNote("reset", { by, start, at: Date.now() });
    this.#store.setKey("start", start);
    this.#store.setKey("resetAt", Date.now());
  }

  resetAt(): number | undefined {
    return this.#store.getKey("resetAt");
  }

  /** Runs with the same tools share one copy. */
  saveToolset({ id, contracts }: Toolset): void {
    if (this.#store.getKey(`toolset:${id}`) !== undefined) return;
    this.#store.setKey(`toolset:${id}`, this.#writeNote("value", contracts));
  }

  readToolset(id: string): ToolContract[] | undefined {
    const note = this.#store.getKey(`toolset:${id}`);
    return note === undefined ? undefined : this.read(firstRowOf(note));
  }

  #writeNote(type: string, value: unknown): number {
    const number = this.#store.nextJob(JOB_RANGES.notes);
    this.#store.write(firstRowOf(number), type, value);
    return number;
  }
}
