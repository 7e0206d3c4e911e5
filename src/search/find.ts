import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { Awaitable } from "../util/time.ts";

/** A list or a map that does not change, since its index is kept. */
type Tools = { values(): Iterable<CatalogTool> };

interface Index {
  byName: Map<string, CatalogTool>;
  rank?(query: string): CatalogTool[];
}

const indexes = new WeakMap<Tools, Index>();

function indexOf(tools: Tools): Index {
  return indexes.getOrInsertComputed(tools, () => {
    const names = [...tools.values()].flatMap((tool) =>
      [tool.name, tool.alias].map((name) => [name, tool] as const),
    );
    return { byName: new Map(names) };
  });
}

/** By either form of its name. */
export function toolNamed(tools: Tools, name: string): CatalogTool | undefined {
  return indexOf(tools).byName.get(name);
}

/** The best matches among the tools that `mayUse` allows. A query that is a tool's name puts it first. */
export async function findTools(
  tools: Tools,
  { query, limit }: { query: string; limit: number },
  mayUse: (tool: CatalogTool) => Awaitable<boolean>,
): Promise<CatalogTool[]> {
  const index = indexOf(tools);
  if (!index.rank) {
    const { createRanking } = await import("./ranking.ts");
    index.rank ??= createRanking([...tools.values()]);
  }
  const named = toolNamed(tools, query.trim());
  const ranked = index.rank(query);
  const found: CatalogTool[] = [];
  for (const tool of named ? new Set([named, ...ranked]) : ranked) {
    if ((await mayUse(tool)) && found.push(tool) === limit) break;
  }
  return found;
}
