import type { Annotations } from "@modelcontextprotocol/server";
import { type OptionNames, unknownOption } from "../../util/options.ts";
import type { Awaitable } from "../../util/time.ts";
import type { ReadContext } from "../context.ts";
import {
  APP_MIME_TYPE,
  APP_SCHEME,
  METADATA_OPTIONS,
  type Metadata,
  metadataOf,
} from "../metadata.ts";
import { type CatalogEntry, compileEntry, ENTRY_OPTIONS, type EntryDefinition } from "./entry.ts";
import { compileUriTemplate, type UriTemplate } from "./uri-template.ts";

type Names<List> = List extends `${infer Name},${infer Rest}` ? Name | Names<Rest> : List;

type Variable<Expression> = Expression extends `?${infer List}`
  ? { [Name in Names<List> & string]?: string }
  : { [Name in (Expression extends `+${infer Path}` ? Path : Expression) & string]: string };

/** `{ id: string }` for `orders://{id}`. */
type VariablesOf<Uri> = Uri extends `${string}{${infer Expression}}${infer Rest}`
  ? Variable<Expression> & VariablesOf<Rest>
  : unknown;

export interface Resource<Uri extends string = string>
  extends EntryDefinition,
    Metadata<Annotations> {
  /** A URI, or a template with `{name}`, `{+path}` and a closing `{?query,parameters}`. */
  uri: Uri;
  /** By default, it follows from what `read` returns, or is that of an MCP App for a `ui://` URI. */
  mimeType?: string;
  /**
   * Returns text, bytes or any other JSON value; `null` or `undefined` if there is no such resource.
   * Only a `ToolError`'s text reaches the caller.
   */
  read(variables: VariablesOf<Uri>, ctx: ReadContext): Awaitable<unknown>;
}

const RESOURCE_OPTIONS: OptionNames<Resource> = {
  ...ENTRY_OPTIONS,
  ...METADATA_OPTIONS,
  annotations: { audience: true, priority: true, lastModified: true },
  uri: true,
  mimeType: true,
  read: true,
};

/**
 * Defines a resource for a service's `resources`, and types its variables from its URI.
 *
 * @example
 * resource({
 *   uri: "orders://receipts/{orderId}",
 *   description: "An order's receipt.",
 *   read: ({ orderId }) => `Receipt for ${orderId}`,
 * })
 */
export function resource<Uri extends string>(definition: Resource<Uri>): Resource<Uri> {
  return definition;
}

export interface CatalogResource extends CatalogEntry<Resource>, UriTemplate {
  info: { name: string; description: string; mimeType?: string } & Metadata<Annotations>;
}

/** Throws an error that says what is wrong with the definition. */
export function compileResource(
  service: string,
  key: string,
  definition: Resource,
): CatalogResource {
  const unknown = unknownOption(definition, RESOURCE_OPTIONS);
  if (unknown) throw new Error(unknown);
  if (typeof definition.read !== "function") throw new Error("it needs a read function");
  if (typeof definition.uri !== "string") throw new Error("it needs a uri");
  const template = compileUriTemplate(definition.uri);
  const entry = compileEntry(service, key, definition, template.variables);
  const {
    uri,
    description,
    mimeType = uri.startsWith(APP_SCHEME) ? APP_MIME_TYPE : undefined,
  } = definition;
  const info = { name: entry.name, description, mimeType, ...metadataOf(definition) };
  return { ...entry, ...template, info };
}
