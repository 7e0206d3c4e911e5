import type { Awaitable } from "../util/time.ts";
import type { Completer, ReadContext } from "./prompt.ts";

type Names<List> = List extends `${infer Name},${infer Rest}` ? Name | Names<Rest> : List;

type Variable<Expression> = Expression extends `?${infer List}`
  ? { [Name in Names<List> & string]?: string }
  : { [Name in (Expression extends `+${infer Path}` ? Path : Expression) & string]: string };

/** `{ id: string }` for `orders://{id}`. */
type VariablesOf<Uri> = Uri extends `${string}{${infer Expression}}${infer Rest}`
  ? Variable<Expression> & VariablesOf<Rest>
  : unknown;

export interface Resource<Uri extends string = string> {
  /** A URI, or a template with `{name}`, `{+path}` and a closing `{?query,parameters}`. */
  uri: Uri;
  description: string;
  /** By default, it follows from what `read` returns. */
  mimeType?: string;
  /** By variable of the template. */
  complete?: Record<string, Completer>;
  /** Milliseconds. By default, the limit for a tool. */
  timeout?: number;
  /**
   * Returns text, bytes or any other JSON value; `null` or `undefined` if there is no such resource.
   * Only a `ToolError`'s text reaches the caller.
   */
  read(variables: VariablesOf<Uri>, ctx: ReadContext): Awaitable<unknown>;
}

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
