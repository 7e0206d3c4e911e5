// The tool contracts that a run keeps across deploys.
import type { CatalogAgent, ToolContract, Toolset } from "../catalog/catalog-agent.ts";
import { SHELF, type Store } from "./store.ts";

/** Part of a commit. Runs with the same tools share one stored copy of their contracts. */
export function saveToolset(store: Store, { id, contracts }: Toolset): void {
  if (store.lookup(`toolset:${id}`) !== undefined) return;
  const job = store.nextJob(SHELF.notes);
  store.write(store.firstRow(job), "value", contracts);
  store.bind(`toolset:${id}`, job);
}

export function contractsOf(store: Store, id: string, agent?: CatalogAgent): ToolContract[] {
  const current = agent?.toolset();
  if (current?.id === id) return current.contracts;
  return store.readValue(store.firstRow(store.lookup(`toolset:${id}`) as number));
}
