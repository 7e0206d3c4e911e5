// A service's material is its prompts and resources: things to read, as opposed to tools to call.

import { aliasOf, TOOL_NAME, TOOL_NAME_RULE } from "../api/names.ts";
import type { JsonSchema } from "../api/types.ts";
import { allows, alternativesOf } from "../schema/alternatives.ts";
import type { CompiledSchema } from "../schema/checked.ts";
import { compileSchema } from "../schema/compile.ts";
import { withPlainRoot } from "../schema/walk.ts";
import { isObject } from "../util/json.ts";
import type { Completer, Prompt } from "./prompt.ts";
import type { Resource } from "./resource.ts";
import { compileUriTemplate, type UriTemplate } from "./uri-template.ts";

export interface Material<Definition extends Prompt | Resource = Prompt | Resource> {
  /** `orders.apology` */
  name: string;
  /** `orders_apology` */
  alias: string;
  service: string;
  definition: Definition;
  completers: Map<string, Completer>;
}

export interface CatalogPrompt extends Material<Prompt> {
  input: CompiledSchema;
  /** The arguments that cannot be text, and so arrive as JSON. */
  encoded: Set<string>;
  arguments: { name: string; description?: string; required: boolean }[];
}

export interface CatalogResource extends Material<Resource>, UriTemplate {}

const NO_ARGUMENTS = { type: "object", additionalProperties: false };

/** Throws an error that says what is wrong with the definition. */
export function compilePrompt(service: string, key: string, definition: Prompt): CatalogPrompt {
  if (typeof definition?.get !== "function") throw new Error("it needs a get function");
  const input = compileSchema(definition.input ?? NO_ARGUMENTS, "input");
  const root = withPlainRoot(input.json);
  const { type = "object", properties = {}, required = [], allOf, anyOf, oneOf } = root;
  if (type !== "object" || allOf || anyOf || oneOf) throw new Error("its input must be one object");
  const fields = new Map(Object.entries(properties as Record<string, JsonSchema>));
  const material = compileMaterial(service, key, definition, [...fields.keys()]);
  const encoded = new Set<string>();
  for (const [name, field] of fields) {
    const alternatives = alternativesOf(root, field);
    if (!alternatives.some((parts) => allows(parts, "string"))) encoded.add(name);
    const choices = alternatives.flat().flatMap((part) => part.enum ?? part.const ?? []);
    material.completers.getOrInsert(name, choices.map(String));
  }
  const listed = Array.from(fields, ([name, field]) => ({
    name,
    description: field.description as string | undefined,
    required: (required as string[]).includes(name),
  }));
  return { ...material, input, encoded, arguments: listed };
}

/** Throws an error that says what is wrong with the definition. */
export function compileResource(
  service: string,
  key: string,
  definition: Resource,
): CatalogResource {
  if (typeof definition?.read !== "function") throw new Error("it needs a read function");
  if (typeof definition.uri !== "string") throw new Error("it needs a uri");
  const template = compileUriTemplate(definition.uri);
  return { ...compileMaterial(service, key, definition, template.variables), ...template };
}

function compileMaterial<Definition extends Prompt | Resource>(
  service: string,
  key: string,
  definition: Definition,
  argumentNames: string[],
): Material<Definition> {
  const { description, timeout = 1, complete = {} } = definition;
  if (!TOOL_NAME.test(key)) throw new Error(TOOL_NAME_RULE);
  if (typeof description !== "string" || !description) throw new Error("it needs a description");
  if (!Number.isSafeInteger(timeout) || timeout < 1) {
    throw new Error("timeout must be a positive number of milliseconds");
  }
  if (!isObject(complete)) throw new Error("complete must be an object, by argument");
  const completers = new Map(Object.entries(complete));
  for (const [argument, completer] of completers) {
    if (!argumentNames.includes(argument)) throw new Error(`it has no "${argument}" to complete`);
    if (typeof completer !== "function" && !Array.isArray(completer)) {
      throw new Error(`complete.${argument} must be a list or a function`);
    }
  }
  const name = `${service}.${key}`;
  return { name, alias: aliasOf(name), service, definition, completers };
}
