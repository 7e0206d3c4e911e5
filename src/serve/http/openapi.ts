import type { JsonSchema } from "../../api/types.ts";
import { perGrants } from "../../auth/per-grants.ts";
import { toolsFor } from "../../auth/visible.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { type CatalogTool, describeTool } from "../../catalog/catalog-tool.ts";
import { compileSchema } from "../../schema/compile.ts";
import { mapSchema, movedTo } from "../../schema/walk.ts";
import { cacheable, type Route } from "../route.ts";
import { ANSWERS, PARAMETERS, ref } from "./openapi-parts.ts";

type Schemas = Record<string, JsonSchema>;

/** The route that describes `routes`, itself, and each tool that the caller may use. */
export function openApiRoute(catalog: Catalog, routes: Route[]): Route {
  let basePath = "";
  const documentFor = perGrants((caller) =>
    cacheable(
      JSON.stringify(describe(catalog, [...routes, route], toolsFor(catalog, caller), basePath)),
    ),
  );
  const route: Route = {
    method: "GET",
    path: "/openapi.json",
    operationId: "openApi",
    summary: "This document",
    handle(c, { caller }) {
      basePath = c.req.path.slice(0, c.req.path.lastIndexOf(route.path));
      return documentFor(caller)(c);
    },
  };
  return route;
}

function describe(
  catalog: Catalog,
  routes: Route[],
  tools: CatalogTool[],
  basePath: string,
): object {
  const schemas: Schemas = { ...ANSWERS };
  const paths: Record<string, Record<string, object>> = {};
  for (const tool of tools) paths[`/tools/${tool.name}`] = { post: toolOperation(tool, schemas) };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: routeOperation(route, schemas) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Toolpost", version: "1", description: catalog.description },
    servers: [{ url: basePath || "/" }],
    security: [{ key: [] }],
    paths,
    components: { schemas, securitySchemes: { key: { type: "http", scheme: "bearer" } } },
  };
}

function routeOperation(
  { path, operationId, summary, parameters = [], body, answer }: Route,
  schemas: Schemas,
): object {
  const inPath = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  return {
    operationId,
    summary,
    parameters: [...inPath, ...parameters.map(parameter)],
    requestBody:
      body && asJson(register(schemas, `${operationId}Body`, compileSchema(body, "input").json)),
    responses: {
      "2XX": { description: "Done.", ...(answer && asJson(ref(answer))) },
      default: { description: "Refused or failed.", ...asJson(ref("Refusal")) },
    },
  };
}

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
      202: { description: "The call waits for approval.", ...asJson(ref("Call")) },
      424: {
        description: "The outcome is unknown. Do not repeat the call.",
        ...asJson(ref("Call")),
      },
      default: {
        description: "Refused or failed.",
        ...asJson({ anyOf: [ref("Call"), ref("Refusal")] }),
      },
    },
  };
}

function parameter(name: keyof typeof PARAMETERS): object {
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
