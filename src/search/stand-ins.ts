// The tools that a model is shown in place of many: one that searches, and others that call what it finds.

import { SEARCH_TOOLS } from "../api/names.ts";
import { MAX_QUERY_CHARS } from "../api/requests.ts";
import type { JsonObject, JsonSchema } from "../api/types.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { Checked } from "../schema/checked.ts";
import { createCoercer } from "../schema/coerce.ts";
import { compileJsonSchema } from "../schema/json-schema.ts";
import { once } from "../util/once.ts";
import { summaryOf } from "./results.ts";

const DEFAULT_LIMIT = 5;
const MAX_SERVICES = 30;
const MAX_SERVICE_CHARS = 120;

export const SEARCH_INPUT: JsonSchema = {
  type: "object",
  properties: {
    query: {
      type: "string",
      description: 'What you want to do, such as "cancel an order", or the name of a tool.',
      minLength: 1,
      maxLength: MAX_QUERY_CHARS,
    },
    limit: { type: "integer", minimum: 1, maximum: 20, default: DEFAULT_LIMIT },
  },
  required: ["query"],
  additionalProperties: false,
};

export const CALL_INPUT: JsonSchema = {
  type: "object",
  properties: {
    name: { type: "string", description: `As ${SEARCH_TOOLS} gave it.` },
    input: {
      type: "object",
      description: "The tool's arguments, as its parameters describe them.",
      additionalProperties: true,
    },
  },
  required: ["name"],
  additionalProperties: false,
};

/** It names the services of `tools`, so that a model knows what is worth a search. */
export function describeSearch(tools: Iterable<CatalogTool>): string {
  const services = [...new Set(Array.from(tools, ({ definition }) => definition.service))];
  const lines = services.slice(0, MAX_SERVICES).map(({ name, description = "" }) => {
    const summary = summaryOf(description).slice(0, MAX_SERVICE_CHARS).toWellFormed();
    return `\n- ${name}${summary && `: ${summary}`}`;
  });
  if (services.length > MAX_SERVICES) lines.push("\n- and more");
  const what =
    "Find tools by what they do. Many more tools exist than are listed, so search before you say that something cannot be done. It gives the best matches with their parameters.";
  return lines.length > 0 ? `${what} Among their services are:${lines.join("")}` : what;
}

export const readSearch = reader({ limit: DEFAULT_LIMIT, query: "" }, SEARCH_INPUT);
export const readCall = reader({ name: "", input: {} as JsonObject }, CALL_INPUT);

/** Forgives the same slips as any tool's input does. */
function reader<Input extends object>(
  defaults: Input,
  schema: JsonSchema,
): (given: unknown) => Input | { problem: string } {
  const compiled = once(() => ({
    ...compileJsonSchema(schema, "input"),
    coerce: createCoercer(schema),
  }));
  return (given) => {
    const { check, coerce } = compiled();
    const checked = check(coerce(given ?? {})) as Checked;
    if (checked.problems !== undefined) return { problem: `Invalid input: ${checked.problems}` };
    return { ...defaults, ...(checked.value as object) };
  };
}
