// BM25 over what tools say of themselves. It is loaded on first use.

import MiniSearch from "minisearch";
import type { JsonSchema } from "../api/types.ts";
import { type CatalogTool, writtenInputOf } from "../catalog/compile-tool.ts";
import { isObject } from "../util/json.ts";
import { summaryOf } from "./results.ts";
import { alikeTerms, termsOf } from "./terms.ts";

const WEIGHTS = { name: 2, summary: 1.5, tags: 1, fields: 0.5, details: 0.4 };
const ALIKE_WEIGHT = 0.6;

/** A shorter term is the start of too many others. */
const MIN_PREFIX = 4;

/** Bounds the index's memory. What comes later in a description is seldom what the tool is for. */
const MAX_DETAILS = 2000;

/** Gives the tools that share a term with a query, best first. */
export function createRanking(tools: CatalogTool[]): (query: string) => CatalogTool[] {
  const index = new MiniSearch({
    fields: Object.keys(WEIGHTS),
    tokenize: termsOf,
    processTerm: (term) => term,
  });
  index.addAll(tools.map((tool, id) => ({ id, ...documentOf(tool) })));

  return (query) => {
    const asked = new Set(termsOf(query));
    const hits = index.search(query, {
      tokenize: () => [...new Set([...asked].flatMap(alikeTerms))],
      boostTerm: (term) => (asked.has(term) ? 1 : ALIKE_WEIGHT),
      prefix: (term) => term.length >= MIN_PREFIX && asked.has(term),
      boost: WEIGHTS,
      bm25: { k: 1.2, b: 0.75, d: 0 },
    });
    // MiniSearch multiplies a score by the number of terms matched, which favours wordy tools.
    for (const hit of hits) hit.score /= hit.queryTerms.length;
    return hits.sort((a, b) => b.score - a.score).map(({ id }) => tools[id] as CatalogTool);
  };
}

function documentOf(tool: CatalogTool): Record<keyof typeof WEIGHTS, string> {
  const { description, title = "", returns = "", tags = [], service } = tool.definition;
  const summary = summaryOf(description);
  const details = description.trim().slice(summary.length, MAX_DETAILS);
  return {
    name: `${tool.name} ${title}`,
    summary,
    tags: tags.join(" "),
    fields: fieldNamesOf(writtenInputOf(tool)).join(" "),
    details: `${details} ${summaryOf(returns)} ${summaryOf(service.description ?? "")}`,
  };
}

function fieldNamesOf({ properties, anyOf, oneOf, allOf }: JsonSchema): string[] {
  const branches = [anyOf, oneOf, allOf].flat().filter(isObject);
  return [...Object.keys(properties ?? {}), ...branches.flatMap(fieldNamesOf)];
}
