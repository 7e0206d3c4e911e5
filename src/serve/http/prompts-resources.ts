import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Scope } from "../../calls/request.ts";
import type { Reader } from "../../material/consult.ts";
import { complete, getPrompt, readResource } from "../../material/read.ts";
import { createShelf } from "../../material/shelf.ts";
import type { RouteTable } from "../route.ts";

export const materialRoutes: RouteTable = (executor) => {
  const shelf = createShelf(executor);
  return [
    {
      method: "GET",
      path: "/prompts",
      operationId: "listPrompts",
      summary: "The prompts that the caller may use, or one, with its arguments in the query",
      parameters: ["name"],
      async handle(c, scope) {
        const [{ name }, given] = splitQuery(c, ["name"]);
        if (!name) return Response.json({ prompts: shelf.list(scope.caller).prompts });
        return Response.json(await getPrompt(shelf, readerOf(c, scope), name, given));
      },
    },
    {
      method: "GET",
      path: "/resources",
      operationId: "listResources",
      summary: "The resources and resource templates that the caller may read, or one resource",
      parameters: ["uri"],
      async handle(c, scope) {
        const uri = c.req.query("uri");
        if (uri) return Response.json(await readResource(shelf, readerOf(c, scope), uri));
        const { resources, resourceTemplates } = shelf.list(scope.caller);
        return Response.json({ resources, resourceTemplates });
      },
    },
    {
      method: "GET",
      path: "/complete",
      operationId: "completeArgument",
      summary: "Values for the ?argument= of a prompt or a resource template, given ?value= so far",
      parameters: ["name", "uri", "argument", "value"],
      async handle(c, scope) {
        const { caller } = scope;
        const [{ name, uri, argument, value = "" }, others] = splitQuery(c, [
          "name",
          "uri",
          "argument",
          "value",
        ]);
        const material = uri ? shelf.resource(caller, uri) : name && shelf.prompt(caller, name);
        if (!material || !argument) {
          throw new ApiError("invalid_request", "Send ?name= or ?uri=, and &argument=.");
        }
        const typed = { name: argument, value };
        return Response.json(await complete(shelf, readerOf(c, scope), material, typed, others));
      },
    },
  ];
};

function readerOf(c: Context, scope: Scope): Reader {
  return { ...scope, signal: c.req.raw.signal };
}

/** The first of each of `own` is the route's, so an argument can have that name: `?name=greet&name=Ada`. */
function splitQuery(
  c: Context,
  own: string[],
): [own: Record<string, string | undefined>, rest: Record<string, string>] {
  const taken = new Map<string, string>();
  const rest = new Map<string, string>();
  for (const [key, value] of new URL(c.req.url).searchParams) {
    (own.includes(key) && !taken.has(key) ? taken : rest).set(key, value);
  }
  return [Object.fromEntries(taken), Object.fromEntries(rest)];
}
