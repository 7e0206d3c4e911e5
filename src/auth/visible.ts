// The part of the catalog that a caller may use, which is all that any list shows it.
import type { Catalog } from "../catalog/catalog.ts";
import type { CatalogAgent } from "../catalog/catalog-agent.ts";
import type { CatalogTool } from "../catalog/catalog-tool.ts";
import { type Caller, may } from "./grants.ts";

export function toolsFor({ tools }: Catalog, caller: Pick<Caller, "grants">): CatalogTool[] {
  return tools.filter(({ name }) => may(caller, `call:${name}`));
}

export function agentsFor({ agents }: Catalog, caller: Pick<Caller, "grants">): CatalogAgent[] {
  return [...agents.values()].filter(({ name }) => may(caller, `run:${name}`));
}
