import type { GetPromptResult } from "@modelcontextprotocol/server";
import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Reader } from "../../executor/served.ts";
import type { RouteTable } from "../route.ts";

export const promptAndResourceRoutes: RouteTable = (executor) => {
  const served = executor.served();
  return [
    {
      method: "GET",
      path: "/prompts",
      operationId: "listPrompts",
      summary: "The prompts that the caller may use, or one, with its arguments in the query",
      parameters: ["name"],
      hasArguments: (c) => Boolean(c.req.query("name")),
      answer: "PromptsAnswer",
      async handle(c, scope) {
        const [{ name }, given] = splitQuery(c, ["name"]);
        if (!name) return { prompts: served.view(scope.caller).prompts };
        // Without `ctx.mcp`, a prompt cannot ask for input.
        return (await served.getPrompt(readerOf(c, scope), name, given)) as GetPromptResult;
      },
    },
    {
      method: "GET",
      path: "/resources",
      operationId: "listResources",
      summary: "The resources and resource templates that the caller may read, or one resource",
      parameters: ["uri"],
      answer: "ResourcesAnswer",
      async handle(c, scope) {
        const uri = c.req.query("uri");
        if (uri) return served.readResource(readerOf(c, scope), uri);
        const { resources, resourceTemplates } = served.view(scope.caller);
        return { resources, resourceTemplates };
      },
    },
    {
      method: "GET",
      path: "/complete",
      operationId: "completeArgument",
      summary: "Values for the ?argument= of a prompt or a resource template, given ?value= so far",
      parameters: ["name", "uri", "argument", "value"],
      hasArguments: () => true,
      answer: "Completion",
      async handle(c, scope) {
        const [{ name, uri, argument, value = "" }, others] = splitQuery(c, [
          "name",
          "uri",
          "argument",
          "value",
        ]);
        const of = uri ? { uri } : name && { name };
        if (!of || !argument) {
          throw new ApiError("invalid_request", "Send ?name= or ?uri=, and &argument=.");
        }
        const typed = { name: argument, value };
        return served.complete(readerOf(c, scope), of, typed, others);
      },
    },
  ];
};

function readerOf(c: Context, scope: Scope): Reader {
  return { ...scope, connection: c.req.raw };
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
