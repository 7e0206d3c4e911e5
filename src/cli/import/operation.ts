// One operation of a document, as the lock holds it.
import type { JsonSchema } from "../../api/types.ts";
import { toCurrentDraft } from "../../schema/drafts.ts";
import { listOf, requiredOf } from "../../schema/walk.ts";
import { HEADER_NAME } from "../../upstream/endpoint.ts";
import {
  JSON_TYPE,
  type Operation,
  PATH_PARAMETER,
  type Parameter,
} from "../../upstream/openapi/lock.ts";
import { bodyFieldsOf, encodingOf, MEDIA_TYPE, mediaOf } from "./body.ts";
import { type Document, type Node, nodeOf, proseOf } from "./document.ts";
import { fieldsOf, MAX_FIELD_PROSE, SchemaWriter, unwrap } from "./schemas.ts";
import { fromVersion2 } from "./swagger.ts";

const MAX_DESCRIPTION = 1000;
const MAX_RETURNS = 240;
const PLACES = ["path", "query", "header", "cookie"];

const IDEMPOTENCY_HEADER = /idempoten(cy|ce|t)([-_]?(key|token|id))?$|^paypal-request-id$/i;
/** No input sets these: they say who is asking, where the request goes, or what kind it is. */
const OWN_HEADERS =
  /^(accept(-encoding)?|(proxy-)?authorization|connection|content-(length|type)|cookie|expect|forwarded|host|te|traceparent|transfer-encoding|upgrade|x-(forwarded-.*|(http-)?method(-override)?|(original|rewrite)-url))$/i;

/** Where an operation is in its document. */
export interface Listed {
  method: string;
  path: string;
  pathItem: Node;
  operation: Node;
}

export interface Rules {
  /** Whether a parameter is a credential, or is set by the lock, and so is no input. */
  isReserved(place: string, name: string): boolean;
  /** About how many characters of schema an input may have. */
  budget: number;
}

/** Throws an error that says why the operation cannot work. */
export function lockOperation(document: Document, listed: Listed, rules: Rules): Operation {
  const { method } = listed;
  if (method === "TRACE" || method === "QUERY") throw new Error(`a Worker cannot send ${method}`);
  const path = pathOf(listed.path);
  const given = [listed.pathItem, listed.operation].flatMap(({ parameters }) =>
    listOf(parameters).map(document.follow),
  );
  // An operation's own parameter replaces its path's.
  const merged = [...new Map(given.map((one) => [keyOf(one), one])).values()];
  const operation = document.isVersion2
    ? fromVersion2(document, listed.operation, merged)
    : { ...listed.operation, parameters: merged };

  let media = mediaOf(document, operation.requestBody);
  if (media && (method === "GET" || method === "HEAD")) {
    if (media.required) throw new Error(`a Worker cannot send a body with ${method}`);
    media = undefined;
  }
  const all = parametersOf(path, operation.parameters as Node[]);
  const idempotency = all.find((one) => one.in === "header" && IDEMPOTENCY_HEADER.test(one.name));
  const inputs = all.filter(
    (one) =>
      one !== idempotency &&
      !rules.isReserved(one.in, one.name) &&
      !(one.in === "header" && OWN_HEADERS.test(one.name)),
  );

  const writer = new SchemaWriter(document, rules.budget);
  const schemas = inputs.map((parameter) => schemaOf(parameter, writer));
  const written = media && writer.write(media.schema);
  const $defs = writer.finish();
  const { body, schema = { additionalProperties: false } } =
    (media && written && bodyFieldsOf(media, written)) || {};
  // The runtime may repeat a PUT or DELETE that has no body, so it gets `{}` where that is valid.
  const takesEmpty =
    body && !body.whole && JSON_TYPE.test(body.contentType) && !needsFields(written);
  if (takesEmpty && (method === "PUT" || method === "DELETE")) body.required = true;
  const fields = fieldNames(inputs, Object.keys(nodeOf(schema.properties)));
  const required = [...fields.filter((_, index) => inputs[index]?.required), ...requiredOf(schema)];
  const inputSchema = toCurrentDraft({
    type: "object",
    ...schema,
    properties: {
      ...Object.fromEntries(fields.map((field, index) => [field, schemas[index]])),
      ...nodeOf(schema.properties),
    },
    required: required.length > 0 ? required : undefined,
    $defs: Object.keys($defs).length > 0 ? $defs : undefined,
  });
  const tags = listOf(operation.tags).flatMap((tag) => proseOf(tag, 100) ?? []);
  return {
    method,
    path,
    description: descriptionOf(operation) ?? `${method} ${path}`,
    tags: tags.length > 0 ? tags : undefined,
    inputSchema,
    parameters: Object.fromEntries(
      inputs.map((one, index) => [fields[index], lockParameter(one, fields[index])]),
    ),
    body,
    idempotencyHeader: idempotency?.name,
    ...responseOf(document, operation),
  };
}

function needsFields({ required, minProperties, allOf, anyOf }: JsonSchema = {}): boolean {
  return Boolean(required ?? minProperties ?? anyOf) || listOf(allOf).map(nodeOf).some(needsFields);
}

/** Documents use a fragment to list one path twice. It is never sent. */
function pathOf(given: string): string {
  const path = given.replace(/#.*/s, "").trim().replace(/^\/?/, "/");
  if (/\\|\/(\.|%2e){2}([/?]|$)/i.test(path)) throw new Error("its path leads out of its server's");
  return path;
}

function keyOf({ in: place, name }: Node): string {
  return `${place} ${place === "header" ? String(name).toLowerCase() : name}`;
}

type Declared = Node & { in: string; name: string };

/** The path's template says which path parameters there are, whatever is declared. */
function parametersOf(path: string, given: Node[]): Declared[] {
  const names = new Set(Array.from(path.matchAll(PATH_PARAMETER), ([, name = ""]) => name));
  const inPath = [...names].map((name) => {
    const declared =
      given.find((one) => one.in === "path" && String(one.name) === name) ??
      given.find((one) => one.name === name);
    return { schema: { type: "string" }, ...declared, in: "path", name, required: true };
  });
  const others = given
    .filter(
      (one) =>
        one.in !== "path" && !(one.in === "query" && path.includes(`${one.name}={${one.name}}`)),
    )
    .flatMap((one): Declared[] => {
      const [place, name, required] = [
        String(one.in),
        String(one.name ?? "").trim(),
        one.required === true,
      ];
      const isUsable =
        PLACES.includes(place) && (place === "header" ? HEADER_NAME.test(name) : name);
      if (isUsable) return [{ ...one, in: place, name, required }];
      if (!required && place !== "body") return [];
      throw new Error(
        `its parameter ${JSON.stringify(name)} cannot be sent in ${JSON.stringify(place)}`,
      );
    });
  return [...inPath, ...others];
}

function schemaOf(parameter: Node, writer: SchemaWriter): JsonSchema {
  const [media] = Object.values(nodeOf(parameter.content));
  const schema = writer.write(nodeOf(media).schema ?? parameter.schema ?? parameter);
  const description = proseOf(parameter.description, MAX_FIELD_PROSE) ?? schema.description;
  // An empty list is written as nothing, which would leave the parameter out.
  if (parameter.required && schema.type === "array" && !media) schema.minItems ||= 1;
  return { ...schema, description, deprecated: parameter.deprecated === true || undefined };
}

/** A body's field keeps its name, and a parameter that clashes gets its place as a suffix. */
function fieldNames(parameters: Declared[], ofBody: string[]): string[] {
  const all = [...ofBody, ...parameters.map(({ name }) => name)];
  const taken = new Set(all);
  return parameters.map(({ in: place, name }) => {
    if (all.indexOf(name) === all.lastIndexOf(name)) return name;
    let field = `${name}_${place}`;
    while (taken.has(field)) field += "_";
    taken.add(field);
    return field;
  });
}

function lockParameter(parameter: Declared, field?: string): Parameter {
  const [contentType] = Object.keys(nodeOf(parameter.content));
  const name = parameter.name === field ? undefined : parameter.name;
  return { in: parameter.in, name, contentType, ...encodingOf(parameter) };
}

function descriptionOf({ summary, description, deprecated }: Node): string | undefined {
  const [short = "", long = ""] = [summary, description].map((text) =>
    proseOf(text, MAX_DESCRIPTION),
  );
  const text = long.startsWith(short) ? long : `${short}\n\n${long}`;
  return proseOf(deprecated === true ? `Deprecated. ${text}` : text, MAX_DESCRIPTION);
}

/** A call does not depend on its response's description, so a fault there is passed over. */
function responseOf(
  document: Document,
  operation: Node,
): Pick<Operation, "accept" | "returns" | "redirects"> {
  const responses = nodeOf(operation.responses);
  const declared = [302, 303].filter((status) => status in responses);
  const redirects = declared.length > 0 ? declared : undefined;
  try {
    const successes = Object.keys(responses).filter((status) => status.startsWith("2"));
    const media = (successes.length > 0 ? successes : ["default"])
      .flatMap((status) => Object.entries(nodeOf(document.follow(responses[status]).content)))
      .filter(([type]) => MEDIA_TYPE.test(type));
    const json =
      media.find(([type]) => type === "application/json") ??
      media.find(([type]) => JSON_TYPE.test(type) && !type.includes("*"));
    const accept = json?.[0] ?? ([...new Set(media.map(([type]) => type))].join(", ") || "*/*");
    const returns = outlineOf(document, nodeOf((json ?? media[0])?.[1]).schema);
    return { accept: accept === "application/json" ? undefined : accept, returns, redirects };
  } catch {
    return { accept: "application/json, */*;q=0.5", redirects };
  }
}

function outlineOf(document: Document, schema: unknown): string | undefined {
  const { node } = unwrap(document, schema);
  const fields = fieldsOf(document, node.items ? unwrap(document, node.items).node : node);
  const names = [...new Set(fields.flatMap(([name, { writeOnly }]) => (writeOnly ? [] : name)))];
  if (names.length === 0) return undefined;
  const text = `${node.items ? "A list of objects" : "An object"} with ${names.join(", ")}.`;
  return proseOf(text, MAX_RETURNS)?.replace(/, [^,]*…$/, " and more.");
}
