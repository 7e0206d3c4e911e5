// BM25 over what tools say of themselves. It is loaded on first use.

import MiniSearch from "minisearch";
import type { JsonSchema } from "../api/types.ts";
import { type CatalogTool, writtenInputOf } from "../catalog/compile-tool.ts";
import { isObject } from "../util/json.ts";
import { summaryOf } from "./results.ts";
import { alikeTerms, termsOf } from "./terms.ts";

const WEIGHTS = { name: 2, summary: 1.5, tags: 1, fields: 0.5, details: 0.4 };
const ALIKE_WEIGHT = 0.6;
/** What a tool gains, as a multiple of its score, if the query has every word of its summary. */
const WHOLE_SUMMARY_GAIN = 2;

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
  const documents = tools.map((tool, id) => ({ id, ...documentOf(tool) }));
  index.addAll(documents);
  const summaries = documents.map(({ summary }) => termsOf(summary));

  return (query) => {
    const asked = new Set(termsOf(query));
    const alike = new Set([...asked].flatMap(alikeTerms));
    const weightOf = (term: string): number =>
      asked.has(term) ? 1 : alike.has(term) ? ALIKE_WEIGHT : 0;
    const hits = index.search(query, {
      tokenize: () => [...alike],
      boostTerm: weightOf,
      prefix: (term) => term.length >= MIN_PREFIX && asked.has(term),
      boost: WEIGHTS,
      bm25: { k: 1.2, b: 0.75, d: 0 },
    });
    for (const hit of hits) {
      // MiniSearch multiplies a score by the number of terms matched, which favours wordy tools.
      hit.score /= hit.queryTerms.length;
      // "Get a repository" must come before the hundreds of tools that get a part of one.
      const terms = summaries[hit.id] as string[];
      const share = terms.reduce((sum, term) => sum + weightOf(term), 0) / (terms.length || 1);
      hit.score *= 1 + WHOLE_SUMMARY_GAIN * share ** 2;
    }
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
