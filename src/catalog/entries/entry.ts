// What prompts and resources have in common: a name in a service, and arguments to complete.

import { aliasOf, TOOL_NAME, TOOL_NAME_RULE } from "../../api/names.ts";
import { isObject } from "../../util/json.ts";
import type { OptionNames } from "../../util/options.ts";
import type { Awaitable } from "../../util/time.ts";
import type { ReadContext } from "../context.ts";

/** Values to offer while a person types an argument: a list, or a function of the text so far. */
export type Completer =
  | readonly string[]
  | ((
      typed: string,
      ctx: ReadContext & { arguments: Record<string, string> },
    ) => Awaitable<readonly string[]>);

export interface EntryDefinition {
  description: string;
  /** By argument, or by variable of a URI template. A prompt's enum is completed without this. */
  complete?: Record<string, Completer>;
  /** Milliseconds. By default, the limit for a tool. */
  timeout?: number;
}

export const ENTRY_OPTIONS: OptionNames<EntryDefinition> = {
  description: true,
  complete: true,
  timeout: true,
};

/** A prompt or a resource, checked and named. */
export interface CatalogEntry<Definition extends EntryDefinition = EntryDefinition> {
  /** `orders.apology` */
  name: string;
  /** `orders_apology` */
  alias: string;
  service: string;
  definition: Definition;
  completers: Map<string, Completer>;
}

/** Throws an error that says what is wrong with the definition. */
export function compileEntry<Definition extends EntryDefinition>(
  service: string,
  key: string,
  definition: Definition,
  argumentNames: string[],
): CatalogEntry<Definition> {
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
