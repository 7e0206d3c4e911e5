import type { Context } from "hono";
import type * as z from "zod";
import type { Answers } from "../api/types.ts";
import type { Scope } from "../catalog/context.ts";
import type { Executor } from "../executor/executor.ts";
import type { Awaitable } from "../util/time.ts";
import type { Parameter } from "./parameters.ts";
import type { Outgoing } from "./responses.ts";

interface RouteTo<Name extends keyof Answers | undefined, Value> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** Under the base path, in Hono's form: `/calls/:callId`. */
  path: string;
  /** Its last parameter is an ID that people type with its slash: `/owners/jwt:acme/123`. */
  takesSlashes?: boolean;
  operationId: string;
  summary: string;
  /** Query parameters and headers. */
  parameters?: Parameter[];
  /** Whether the rest of this request's query is arguments. Otherwise any other name is refused. */
  hasArguments?(c: Context): boolean;
  body?: z.ZodType;
  /** The export of `api/answers.ts` that describes its JSON. */
  answer: Name;
  /** The same for each event, if it can answer with a stream. */
  events?: keyof Answers;
  /** The data of an event that ends that stream, and is not JSON. */
  endMark?: string;
  /** Anything else that it can answer with. */
  otherwise?: "text/markdown" | "no content";
  /** A plain value is sent as JSON, and the compiler holds it to `answer`. */
  handle(c: Context, scope: Scope): Awaitable<Value | Outgoing>;
}

/** One route of the API. The router and the OpenAPI document are both made from these. */
export type Route =
  | { [Name in keyof Answers]: RouteTo<Name, Answers[Name]> }[keyof Answers]
  | RouteTo<undefined, never>;

export type RouteTable = (executor: Executor) => Route[];
