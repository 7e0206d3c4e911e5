import type { JsonSchema } from "../../api.ts";
import type { ToolContract } from "../../catalog/catalog-agent.ts";
import { isObject } from "../../digest.ts";
import { candidatesFor, isIdentifier, isNumeric, numbersIn, subjectOf } from "./values.ts";
import { wordsOf } from "./words.ts";

const PAIR = /\b(\w+) ?= ?("[^"]*"|\[[^\]]*\]|\S*[^\s.,;?!])/g;
const MONEY = /cent|amount|price|total|cost|dollar|euro|pence|fee|balance|money|usd/i;

export interface Filled {
  input: Record<string, unknown>;
  /** Required fields that the user has not given, or has given in more than one way. */
  missing: string[];
}

/** A tool's arguments from a request. Only identifiers are taken from `earlier`, newest first. */
export function fillArguments(tool: ToolContract, request: string, earlier: string[]): Filled {
  const fields = (tool.parameters.properties ?? {}) as Record<string, JsonSchema>;
  const required = (tool.parameters.required ?? []) as string[];
  const { input, text } = spelledOut(request, fields);
  const unfilled = (names: string[]): string[] => names.filter((n) => !Object.hasOwn(input, n));
  const freeText: string[] = [];
  const unclear: string[] = [];

  for (const name of unfilled(Object.keys(fields))) {
    const field = fields[name] ?? {};
    let found = candidatesFor(name, field, text);
    if (!found && field.type === "string") freeText.push(name);
    if (isIdentifier(name) && !required.includes(name) && !mentionsField(text, name)) continue;
    if (found?.length === 0 && isIdentifier(name) && required.includes(name)) {
      found = earlier.map((said) => candidatesFor(name, field, said)).find((all) => all?.length);
    }
    const values = [...new Set(found)];
    if (values.length > 1) unclear.push(name);
    if (values.length !== 1) continue;
    if (typeof values[0] !== "string" || !Object.values(input).includes(values[0])) {
      input[name] = values[0];
    }
  }

  // Bare numbers are taken in order when they fit exactly, but never as money.
  const taken = Object.values(input).map(String);
  const numbers = numbersIn(text).filter((number) => !taken.includes(`${number}`));
  const open = unfilled(required).filter((name) => !MONEY.test(name + fields[name]?.description));
  const scalars = open.filter((name) => isNumeric(fields[name] ?? {}));
  const list = open.find((name) => isNumeric((fields[name]?.items ?? {}) as JsonSchema));
  if (scalars.length === numbers.length) {
    for (const [index, name] of scalars.entries()) input[name] = numbers[index];
  } else if (list && numbers.length > 0) input[list] = numbers;

  const [subjectField, ...others] = freeText.filter((name) => required.includes(name));
  const subject = subjectOf(text, wordsOf(`${tool.tool} ${tool.description.split(" ", 1)}`));
  if (subjectField && subject && others.length === 0) input[subjectField] = subject;
  return { input, missing: unfilled([...new Set([...required, ...unclear])]) };
}

/** The arguments given as a JSON object or as `name=value`, and the text that is left. */
function spelledOut(
  request: string,
  fields: Record<string, JsonSchema>,
): { input: Record<string, unknown>; text: string } {
  const json = request.slice(request.indexOf("{"), request.lastIndexOf("}") + 1);
  const inline = decode(json);
  const input = isObject(inline) ? inline : {};
  const rest = isObject(inline) ? request.replace(json, "") : request;
  const text = rest.replace(PAIR, (_pair, key: string, value: string) => {
    const name = Object.keys(fields).find((n) => n.toLowerCase() === key.toLowerCase()) ?? key;
    input[name] = fields[name]?.type === "string" && value[0] !== '"' ? value : decode(value);
    return "";
  });
  return { input, text };
}

function mentionsField(text: string, name: string): boolean {
  return wordsOf(text).includes(wordsOf(name)[0] ?? "");
}

function decode(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
