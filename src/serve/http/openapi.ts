import * as z from "zod";
import { ID_SCHEMA } from "../../api/requests.ts";
import type { Answers, JsonSchema } from "../../api/types.ts";
import { type CatalogTool, describeTool } from "../../catalog/compile-tool.ts";
import type { View } from "../../executor/access.ts";
import type { Executor } from "../../executor/executor.ts";
import { compileSchema } from "../../schema/compile.ts";
import { mapSchema, movedTo } from "../../schema/walk.ts";
import { PARAMETERS, type Parameter } from "../parameters.ts";
import { cacheable } from "../responses.ts";
import type { Route } from "../route.ts";

type Schemas = Record<string, JsonSchema>;

/** The route that describes `routes`, itself, and each tool that the caller may use. */
export function openApiRoute(executor: Executor, routes: Route[]): Route {
  const documents = new WeakMap<View, ReturnType<typeof cacheable>>();
  const route: Route = {
    method: "GET",
    path: "/openapi.json",
    operationId: "openApi",
    summary: "This document",
    answer: "OpenApiDocument",
    async handle(c, { caller }) {
      const answers = await import("../../api/answers.ts");
      const basePath = c.req.path.slice(0, c.req.path.lastIndexOf(route.path));
      const document = documents.getOrInsertComputed(executor.served().view(caller), (view) =>
        cacheable(JSON.stringify(describe(view, [...routes, route], schemasOf(answers), basePath))),
      );
      return document(c);
    },
  };
  return route;
}

/** Their objects stay open, so that a later release can add fields. */
function schemasOf(answers: Record<string, z.ZodType>): Schemas {
  const named = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(answers)) named.add(schema, { id });
  const { schemas } = z.toJSONSchema(named, { io: "input", uri: (id) => `${ref(id).$ref}` });
  return Object.fromEntries(
    Object.entries(schemas).map(([id, { $schema, $id, ...schema }]) => [id, schema]),
  );
}

function describe(
  { description, tools }: View,
  routes: Route[],
  schemas: Schemas,
  basePath: string,
): Answers["OpenApiDocument"] {
  const paths: Record<string, Record<string, object>> = {};
  for (const tool of tools) paths[`/tools/${tool.name}`] = { post: toolOperation(tool, schemas) };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: routeOperation(route, schemas) };
  }
  paths["/calls/{callId}/callback"] = { post: CALLBACK_OPERATION };
  return {
    openapi: "3.1.0",
    info: { title: "Toolpost", version: "1", description },
    servers: [{ url: basePath || "/" }],
    security: [{ key: [] }],
    paths,
    components: { schemas, securitySchemes: { key: { type: "http", scheme: "bearer" } } },
  };
}

function routeOperation(route: Route, schemas: Schemas): object {
  const { path, takesSlashes, operationId, summary, parameters = [], body } = route;
  const { answer, events, endMark, otherwise } = route;
  const inPath = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema:
      takesSlashes && path.endsWith(name as string) ? { type: "string", minLength: 1 } : ID_SCHEMA,
  }));
  const content = {
    "application/json": answer && { schema: ref(answer) },
    "text/event-stream": events && { schema: eventOf(events, endMark) },
    "text/markdown": otherwise === "text/markdown" ? { schema: { type: "string" } } : undefined,
  };
  return {
    operationId,
    summary,
    parameters: [...inPath, ...parameters.map(parameter)],
    requestBody: body && {
      // No body counts as an empty object.
      required: !body.safeParse({}).success,
      ...asJson(register(schemas, `${operationId}Body`, compileSchema(body, "input").json)),
    },
    responses: {
      "2XX": answer || events ? { description: "Done.", content } : undefined,
      204: otherwise === "no content" ? { description: "Done." } : undefined,
      default: refused(answer === "Call" || answer === "JsonRpcAnswer" ? answer : undefined),
    },
  };
}

/** The one route that takes no key, and so is in no route table. */
const CALLBACK_OPERATION = {
  operationId: "deliverCallback",
  summary:
    "A deferred call's ctx.callbackUrl; the body is its output, or what its onCallback reads",
  security: [],
  parameters: [
    { name: "callId", in: "path", required: true, schema: ID_SCHEMA },
    { name: "secret", in: "query", required: true, schema: { type: "string" } },
  ],
  requestBody: asJson({}),
  responses: { 200: { description: "Taken.", ...asJson(ref("Receipt")) }, default: refused() },
};

function toolOperation(tool: CatalogTool, schemas: Schemas): object {
  const { name, alias, parameters, returns, effect } = tool.info;
  const value = register(schemas, `${name}.output`, returns);
  // Any tool may answer with `content()`, whose metadata is then what its schema describes.
  const output = {
    anyOf: [value, { allOf: [ref("Content"), { properties: { metadata: value } }] }],
  };
  return {
    operationId: alias,
    summary: name,
    description: describeTool(tool),
    tags: [tool.definition.service.name],
    "x-effect": effect,
    parameters: [parameter("Idempotency-Key"), parameter("X-Session-Id")],
    requestBody: { required: true, ...asJson(register(schemas, `${name}.input`, parameters)) },
    responses: {
      200: {
        description: "The call is ok.",
        ...asJson({ allOf: [ref("Call"), { properties: { output } }] }),
      },
      202: {
        description: "The call waits for a person, or for its result.",
        ...asJson(ref("Call")),
      },
      424: {
        description: "The outcome is unknown. Do not repeat the call.",
        ...asJson(ref("Call")),
      },
      default: refused("Call"),
    },
  };
}

/** OpenAPI 3.1 has no word for a stream's items, so tools read its schema as that of one event. */
function eventOf(name: keyof Answers, endMark?: string): JsonSchema {
  const json = { type: "string", contentMediaType: "application/json", contentSchema: ref(name) };
  const data = endMark ? { anyOf: [json, { const: endMark }] } : json;
  const text = { type: "string" };
  return { type: "object", properties: { id: text, event: text, data }, required: ["data"] };
}

/** A call that failed is still answered with, as `also`, under an error's status. */
function refused(also?: keyof Answers): object {
  const schema = also ? { anyOf: [ref(also), ref("Refusal")] } : ref("Refusal");
  return { description: "Refused or failed.", ...asJson(schema) };
}

function ref(name: string): JsonSchema {
  return { $ref: `#/components/schemas/${name}` };
}

function parameter(name: Parameter): object {
  return { name, ...PARAMETERS[name] };
}

function asJson(schema: JsonSchema): object {
  return { content: { "application/json": { schema } } };
}

/** Moves a schema into the document, which becomes the root of its references. */
function register(schemas: Schemas, name: string, schema: JsonSchema): JsonSchema {
  const home = ref(name);
  schemas[name] = mapSchema(movedTo(`${home.$ref}`, schema), ({ $id, ...node }) => node);
  return home;
}
