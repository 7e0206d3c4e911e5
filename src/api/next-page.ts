import type { NextPage } from "./types.ts";

/** How a model, or a person at a terminal, is told that a call's output goes on. */
export function describeNextPage({ url, input }: NextPage): string {
  const how = input ? ` To get it, call this tool with ${JSON.stringify(input)}.` : "";
  return `There is a next page: <${url}>.${how}`;
}
