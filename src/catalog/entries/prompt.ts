import type { InputRequiredResult, PromptMessage } from "@modelcontextprotocol/server";
import type { JsonSchema, PromptInfo } from "../../api/types.ts";
import type { CompiledSchema } from "../../schema/checked.ts";
import { compileSchema, type Schema } from "../../schema/compile.ts";
import { choicesOf, Shapes, TYPES } from "../../schema/shapes.ts";
import { withPlainRoot } from "../../schema/walk.ts";
import { type OptionNames, unknownOption } from "../../util/options.ts";
import type { Awaitable } from "../../util/time.ts";
import type { ReadContext } from "../context.ts";
import type { InputOf } from "../tool.ts";
import { type CatalogEntry, compileEntry, ENTRY_OPTIONS, type EntryDefinition } from "./entry.ts";

export type { PromptMessage };

export interface Prompt<Input extends Schema | undefined = Schema | undefined>
  extends EntryDefinition {
  /** An object schema whose fields are the arguments. Left out, the prompt takes none. */
  input?: Input;
  /** A string is one message from the user. Only a `ToolError`'s text reaches the caller. */
  get(
    input: InputOf<Input>,
    ctx: ReadContext,
  ): Awaitable<string | PromptMessage[] | InputRequiredResult>;
}

const PROMPT_OPTIONS: OptionNames<Prompt> = { ...ENTRY_OPTIONS, input: true, get: true };

/**
 * Defines a prompt for a service's `prompts`, and types its arguments from its schema.
 *
 * @example
 * prompt({
 *   description: "Draft an apology.",
 *   input: z.object({ orderId: z.string() }),
 *   get: ({ orderId }) => `Apologise for the delay of order ${orderId}.`,
 * })
 */
export function prompt<Input extends Schema | undefined = undefined>(
  definition: Prompt<Input>,
): Prompt<Input> {
  return definition;
}

export interface CatalogPrompt extends CatalogEntry<Prompt> {
  input: CompiledSchema;
  /** The arguments that cannot be text, and so arrive as JSON. */
  encoded: Set<string>;
  info: PromptInfo;
}

const NO_ARGUMENTS = { type: "object", additionalProperties: false };

/** Throws an error that says what is wrong with the definition. */
export function compilePrompt(service: string, key: string, definition: Prompt): CatalogPrompt {
  const unknown = unknownOption(definition, PROMPT_OPTIONS);
  if (unknown) throw new Error(unknown);
  if (typeof definition.get !== "function") throw new Error("it needs a get function");
  const input = compileSchema(definition.input ?? NO_ARGUMENTS, "input");
  const root = withPlainRoot(input.json);
  const { type = "object", properties = {}, required = [], allOf, anyOf, oneOf } = root;
  if (type !== "object" || allOf || anyOf || oneOf) throw new Error("its input must be one object");
  const fields = new Map(Object.entries(properties as Record<string, JsonSchema>));
  const entry = compileEntry(service, key, definition, [...fields.keys()]);
  const shapes = new Shapes(root);
  const encoded = new Set<string>();
  for (const [name, field] of fields) {
    const shape = shapes.of(field);
    if (!(shape.types & TYPES.string)) encoded.add(name);
    entry.completers.getOrInsert(name, choicesOf(shape).map(String));
  }
  const listed = Array.from(fields, ([name, field]) => ({
    name,
    description: field.description as string | undefined,
    required: (required as string[]).includes(name),
  }));
  const { name, alias } = entry;
  const info = { name, description: definition.description, alias, arguments: listed };
  return { ...entry, input, encoded, info };
}
