import type { JsonSchema } from "../../api/types.ts";
import type { ToolContract } from "../../catalog/agent.ts";
import { requiredOf } from "../../schema/walk.ts";
import { isObject, parseExact, parseOr, quoteInexact } from "../../util/json.ts";
import { candidatesFor, isIdentifier, isNumeric, numbersIn, subjectOf } from "./values.ts";
import { wordsOf } from "./words.ts";

const PAIR = /\b(\w+) ?= ?("[^"]*"|\[[^\]]*\]|\S*[^\s.,;?!])/g;
const MONEY = /\b(cent|amount|price|total|cost|dollar|euro|pence|fee|balance|money|usd)s?\b/i;

/** Words that change nothing about a request for a change. */
const HARMLESS =
  "call called get give hello hi id issue make named new now number ok run saying thanks then use yes";

export interface Filled {
  input: Record<string, unknown>;
  /** Required fields that the user has not given, or has given in more than one way. */
  missing: string[];
}

/** A tool's arguments from a request. Only identifiers are taken from `earlier`, newest first. */
export function fillArguments(
  tool: ToolContract,
  request: string,
  earlier: string[],
  known: Filled["input"] = {},
): Filled {
  const fields = fieldsOf(tool);
  const required = requiredOf(tool.parameters);
  const { given: spelled, text } = spelledOut(request, fields);
  const given = { ...known, ...spelled };
  const input = { ...given };
  const unfilled = (names: string[]): string[] => names.filter((n) => !Object.hasOwn(input, n));
  const isMoney = (name: string): boolean =>
    isNumeric(fields[name] ?? {}) && MONEY.test(`${wordsOf(name)} ${fields[name]?.description}`);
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
    const [value, other] = new Set(found);
    const isTaken = typeof value === "string" && Object.values(input).includes(value);
    if (other !== undefined) unclear.push(name);
    else if (value !== undefined && !isTaken) input[name] = value;
  }

  // Bare numbers are taken in order when they fit exactly, but never as money.
  const taken = Object.values(input).map(String);
  const spare = numbersIn(text).filter((number) => !taken.includes(`${number}`));
  const open = unfilled(required).filter((name) => !isMoney(name) && !unclear.includes(name));
  const scalars = open.filter((name) => isNumeric(fields[name] ?? {}));
  const list = open.find((name) => isNumeric((fields[name]?.items ?? {}) as JsonSchema));
  if (scalars.length === spare.length) for (const name of scalars) input[name] = spare.shift();
  else if (list && spare.length > 0) input[list] = spare.splice(0);

  // Another figure may be part of the amount, as in "12 dollars and 50 cents".
  if (spare.length > 0 || /[$€£]/.test(text)) {
    const doubtful = Object.keys(fields).filter((n) => isMoney(n) && !Object.hasOwn(given, n));
    for (const name of doubtful) delete input[name];
    unclear.push(...doubtful);
  }

  const [subjectField, ...others] = freeText.filter((name) => required.includes(name));
  const subject = subjectOf(text, wordsOf(`${tool.tool} ${tool.description.split(" ", 1)}`));
  if (subjectField && subject && others.length === 0) input[subjectField] = subject;
  return { input, missing: unfilled([...new Set([...required, ...unclear])]) };
}

/** The words and figures of a request that neither the tool nor its input accounts for. */
export function unreadIn(request: string, tool: ToolContract, input: Filled["input"]): string[] {
  const fields = fieldsOf(tool);
  const { text } = spelledOut(request, fields);
  const values = `${tool.name} ${Object.values(input)}`;
  const known = wordsOf(
    `${tool.tool} ${tool.description} ${Object.keys(fields)} ${values} ${HARMLESS}`,
  );
  const words = text.match(/\p{L}+/gu) ?? [];
  const figures = text.match(/\d+(?:\.\d+)?/g) ?? [];
  return [
    ...words.filter((word) => wordsOf(word).some((part) => !known.includes(part))),
    ...figures.filter((figure) => !values.includes(`${Number(figure)}`)),
  ];
}

export function fieldsOf({ parameters }: ToolContract): Record<string, JsonSchema> {
  return (parameters.properties ?? {}) as Record<string, JsonSchema>;
}

/** The arguments given as a JSON object or as `name=value`, and the text that is left. */
function spelledOut(
  request: string,
  fields: Record<string, JsonSchema>,
): { given: Record<string, unknown>; text: string } {
  const json = request.slice(request.indexOf("{"), request.lastIndexOf("}") + 1);
  const inline = parseOr(quoteInexact(json), undefined);
  const given = isObject(inline) ? inline : {};
  const rest = isObject(inline) ? request.replace(json, "") : request;
  const text = rest.replace(PAIR, (_pair, key: string, value: string) => {
    const name = Object.keys(fields).find((n) => n.toLowerCase() === key.toLowerCase()) ?? key;
    given[name] =
      fields[name]?.type === "string" && value[0] !== '"'
        ? value
        : parseOr(value, value, parseExact);
    return "";
  });
  return { given, text };
}

function mentionsField(text: string, name: string): boolean {
  return wordsOf(text).includes(wordsOf(name)[0] ?? "");
}
