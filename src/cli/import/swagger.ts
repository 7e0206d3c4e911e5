// OpenAPI 2 in the terms of OpenAPI 3. One operation at a time, so that a fault in it spares the rest.
import { listOf } from "../../schema/walk.ts";
import { FORM_TYPE, MULTIPART_TYPE } from "../../upstream/openapi/lock.ts";
import { type Document, type Node, nodeOf } from "./document.ts";

const STYLES: Record<string, string> = {
  ssv: "spaceDelimited",
  tsv: "tabDelimited",
  pipes: "pipeDelimited",
};

export function serversOfVersion2(
  { root, url }: Document,
  { schemes = root.schemes }: Node,
): Node[] {
  const { host, basePath = "" } = root;
  const path = `/${basePath}`.replace(/^\/+/, "/");
  if (!host) return [{ url: path }];
  const usable = [listOf(schemes), url.protocol.slice(0, -1)].flat();
  const scheme = usable.find((one) => one === "https" || one === "http") ?? "https";
  return [{ url: `${listOf(schemes).includes("https") ? "https" : scheme}://${host}${path}` }];
}

/** `parameters` are the operation's and its path's, with their references followed. */
export function fromVersion2(document: Document, operation: Node, parameters: Node[]): Node {
  const { consumes = document.root.consumes, produces = document.root.produces } = operation;
  const body = parameters.findLast((parameter) => parameter.in === "body");
  const fields = parameters.filter((parameter) => parameter.in === "formData");
  const responses = Object.entries(nodeOf(operation.responses)).map(([status, response]) => [
    status,
    {
      get content() {
        return contentOf(produces, { schema: document.follow(response).schema });
      },
    },
  ]);
  return {
    ...operation,
    parameters: parameters
      .filter((parameter) => parameter.in !== "body" && parameter.in !== "formData")
      .map((parameter) => ({ ...parameter, ...styleOf(parameter), schema: schemaOf(parameter) })),
    requestBody: body
      ? { ...body, content: contentOf(consumes, { schema: body.schema }) }
      : fields.length > 0 && formOf(fields, listOf(consumes).map(String)),
    responses: Object.fromEntries(responses),
  };
}

function contentOf(types: unknown, media: Node): Node {
  const listed = listOf(types).length > 0 ? listOf(types) : ["application/json"];
  return Object.fromEntries(listed.map((type) => [type, media]));
}

function formOf(fields: Node[], consumes: string[]): Node {
  const isMultipart =
    fields.some(({ type }) => type === "file") ||
    (consumes.some((type) => MULTIPART_TYPE.test(type)) &&
      !consumes.some((type) => FORM_TYPE.test(type)));
  const required = fields.filter((field) => field.required === true).map(({ name }) => name);
  const properties = Object.fromEntries(fields.map((field) => [field.name, schemaOf(field)]));
  const encoding = Object.fromEntries(fields.map((field) => [field.name, styleOf(field)]));
  const type = isMultipart ? "multipart/form-data" : "application/x-www-form-urlencoded";
  const schema = { type: "object", properties, required };
  return { required: required.length > 0, content: { [type]: { schema, encoding } } };
}

/** A parameter of version 2 is its own schema. */
function schemaOf(parameter: Node): unknown {
  return parameter.schema ?? parameter;
}

function styleOf({ type, collectionFormat }: Node): Node {
  if (type !== "array" || collectionFormat === "multi") return {};
  return { style: STYLES[String(collectionFormat)], explode: false };
}
