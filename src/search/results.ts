// What a model is told that a search found.

import { SEARCH_TOOLS } from "../api/names.ts";
import type { Effect, JsonSchema } from "../api/types.ts";
import { type CatalogTool, describeTool } from "../catalog/compile-tool.ts";

const MAX_SUMMARY = 300;

/** The definitions in one result take no more than this, unless the first does alone. */
const MAX_CHARS = 24_000;

export interface SearchResult {
  tools: {
    name: string;
    version: string;
    effect: Effect;
    description: string;
    parameters: JsonSchema;
  }[];
  /** Matches for whose definitions there was no room. */
  others?: { name: string; summary: string }[];
  advice: string;
}

export function resultOf(found: CatalogTool[], maxChars = MAX_CHARS): SearchResult {
  let room = Math.min(maxChars, MAX_CHARS);
  const result: SearchResult = { tools: [], advice: "" };
  for (const tool of found) {
    const shown = {
      ...headOf(tool),
      effect: tool.effect,
      description: describeTool(tool),
      parameters: tool.info.parameters,
    };
    room -= JSON.stringify(shown).length;
    if (room >= 0 || tool === found[0]) result.tools.push(shown);
    else {
      result.others ??= [];
      result.others.push({ name: tool.alias, summary: summaryOf(shown.description) });
    }
  }
  const opening = found.length > 0 ? "If none of these fits" : "No tool matches. So";
  result.advice = `${opening}, call ${SEARCH_TOOLS} again with other words: synonyms, a broader term, or the action and its object in the tools' own language.`;
  if (result.others) result.advice += " For the parameters of one of the others, search its name.";
  return result;
}

function headOf(tool: CatalogTool): { name: string; version: string } {
  return { name: tool.alias, version: tool.digest().slice(0, 8) };
}

/** Whether the last of these results that has the tool, as JSON, shows it with another digest. */
export function hasChangedSince(results: string[], tool: CatalogTool): boolean {
  const { name, version } = headOf(tool);
  const start = `{"name":"${name}","version":"`;
  return results.findLast((text) => text.includes(start))?.includes(start + version) === false;
}

/** The first line of a description. */
export function summaryOf(description: string): string {
  return (description.trim().split("\n", 1)[0] as string).slice(0, MAX_SUMMARY).toWellFormed();
}
