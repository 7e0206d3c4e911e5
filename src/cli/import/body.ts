// An operation's request body: which of its media types is sent, and which input fields make it.
import type { JsonSchema } from "../../api/types.ts";
import { mergeBranches } from "../../schema/flatten.ts";
import { listOf, requiredOf, subschemasOf, withNotes } from "../../schema/walk.ts";
import {
  type Body,
  type Encoding,
  FILE_SCHEMA,
  FORM_TYPE,
  JSON_TYPE,
  MULTIPART_TYPE,
  TEXT_TYPE,
} from "../../upstream/openapi/lock.ts";
import { type Document, type Node, nodeOf, proseOf } from "./document.ts";
import { fieldsOf, MAX_FIELD_PROSE, unwrap } from "./schemas.ts";

export const MEDIA_TYPE = /^[\w.+*-]+\/[\w.+*-]+(\s*;[ -~]*)?$/;

/** The one of a body's media types that is sent. */
export interface Media {
  contentType: string;
  schema: unknown;
  encoding: Node;
  required: boolean;
  description?: string;
  /** Subtypes add fields that its schema does not list. */
  hasSubtypes: boolean;
}

/** A body, and the object schema of the input fields that make it. */
export interface BodyFields {
  body: Body;
  schema: JsonSchema;
}

export function mediaOf(document: Document, requestBody: unknown): Media | undefined {
  const { content, required, description } = document.follow(requestBody);
  const all = Object.entries(nodeOf(content)).map(([type, media]) => {
    const { schema, encoding } = nodeOf(media);
    const { node } = unwrap(document, schema);
    const isFile = isBinary(node);
    const hasFiles = fieldsOf(document, node).some(
      ([, field]) => isBinary(field) || isBinary(nodeOf(field.items)),
    );
    const isVague = !MEDIA_TYPE.test(type) || type.includes("*");
    const meant = isFile || !schema ? "application/octet-stream" : "application/json";
    const contentType = !isVague ? type : JSON_TYPE.test(type) ? "application/json" : meant;
    const preferred = [
      hasFiles && MULTIPART_TYPE.test(contentType),
      /^application\/json/i.test(contentType),
      ...[JSON_TYPE, FORM_TYPE, MULTIPART_TYPE, TEXT_TYPE].map((kind) => kind.test(contentType)),
      true,
    ];
    const hasSubtypes = Boolean(node.discriminator) && !node.oneOf && !node.anyOf;
    return {
      contentType,
      schema,
      encoding: nodeOf(encoding),
      hasSubtypes,
      rank: preferred.indexOf(true),
    };
  });
  const [best] = all.sort((a, b) => a.rank - b.rank);
  return (
    best && {
      ...best,
      required: required === true,
      description: proseOf(description, MAX_FIELD_PROSE),
    }
  );
}

/** `written` is the media's schema, as `SchemaWriter` wrote it. */
export function bodyFieldsOf(media: Media, written: JsonSchema): BodyFields {
  const { contentType, required } = media;
  const body: Body = { contentType, required: required || undefined };
  const isJson = JSON_TYPE.test(contentType);
  const isMultipart = MULTIPART_TYPE.test(contentType);
  const isForm = isMultipart || FORM_TYPE.test(contentType);
  if ((isJson || isForm) && (isObjectSchema(written) ?? isForm)) {
    const schema = sideBySide(written, media);
    return isJson ? { body, schema } : withEncoding(body, schema, media.encoding, isMultipart);
  }
  if (isMultipart) {
    // Some documents, such as Jira's, describe the one part in place of the form.
    if (!isBinary(written)) throw new Error("its multipart body has no named parts");
    const form = { type: "object", properties: { file: written }, required: ["file"] };
    return bodyFieldsOf(media, form);
  }

  const isText = isForm || TEXT_TYPE.test(contentType);
  const file = !isText || (isJson && written.format === "binary") || undefined;
  const description = written.description ?? media.description;
  let field: JsonSchema = { ...written, description };
  if (file) field = withNotes({ ...FILE_SCHEMA, description }, [FILE_SCHEMA.description]);
  else if (!isJson)
    field = withNotes({ type: "string", description }, [`Text of the type ${contentType}.`]);
  return {
    body: { ...body, whole: true, file },
    schema: {
      properties: { body: field },
      required: required ? ["body"] : [],
      additionalProperties: false,
    },
  };
}

function isBinary({ type, format, contentMediaType, contentEncoding }: Node): boolean {
  return type === "file" || format === "binary" || Boolean(contentMediaType && !contentEncoding);
}

/** `undefined` if the schema does not say. */
function isObjectSchema(schema: JsonSchema): boolean | undefined {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (types.length > 0) return types.every((type) => type === "object");
  const branches = [...listOf(schema.allOf), ...listOf(schema.anyOf)].map((one) =>
    isObjectSchema(nodeOf(one)),
  );
  if (branches.includes(false) || schema.items || schema.enum) return false;
  return (
    Boolean(schema.properties || schema.additionalProperties) ||
    branches.includes(true) ||
    undefined
  );
}

/** One object with the fields of every branch. It is closed, or a misspelt parameter would join the body. */
function sideBySide(written: JsonSchema, { required: isRequired, hasSubtypes }: Media): JsonSchema {
  const branches = listOf(written.anyOf)
    .map(nodeOf)
    .filter(({ type }) => type !== "null");
  const merged = mergeBranches({ ...written, anyOf: branches });
  const required = requiredOf(merged);
  const choices = branches.map((branch) =>
    requiredOf(mergeBranches(branch)).filter((name) => !required.includes(name)),
  );
  const undeclared = [required, ...choices].flat().map((name) => [name, {}]);
  const properties = { ...Object.fromEntries(undeclared), ...nodeOf(merged.properties) };
  const isFreeForm = (node: JsonSchema): boolean =>
    Boolean(node.additionalProperties) ||
    [...listOf(node.allOf), ...listOf(node.anyOf)].map(nodeOf).some(isFreeForm);
  const isOpen =
    hasSubtypes ||
    isFreeForm(written) ||
    (!written.properties && Object.keys(properties).length === 0);
  const schema = {
    properties,
    additionalProperties: isOpen && (written.additionalProperties || true),
  };
  if (isRequired) {
    const isChoice = choices.length > 1 && choices.every(({ length }) => length > 0);
    return {
      ...schema,
      required,
      anyOf: isChoice ? choices.map((names) => ({ required: names })) : undefined,
    };
  }
  // The body may be left out. Once any of it is given, it needs its required fields.
  const needs = Object.keys(properties)
    .map((name) => [name, required.filter((other) => other !== name)] as const)
    .filter(([, others]) => others.length > 0);
  return { ...schema, dependentRequired: needs.length > 0 ? Object.fromEntries(needs) : undefined };
}

function withEncoding(
  body: Body,
  schema: JsonSchema,
  given: Node,
  isMultipart: boolean,
): BodyFields {
  const encodings: [string, Encoding][] = [];
  const fields = Object.entries(nodeOf(schema.properties)).map(([name, value]) => {
    const field = nodeOf(value);
    const own = nodeOf(given[name]);
    const inner = subschemasOf(field);
    // OpenAPI 3.1 marks a file by giving it a media type, and no type of JSON's.
    const isUntyped = (one: JsonSchema): boolean => (one.type ?? "array") === "array" && !one.enum;
    const isTypedPart =
      own.contentType && !JSON_TYPE.test(String(own.contentType)) && inner.every(isUntyped);
    const isBytes = Boolean(isTypedPart) || inner.some(isBinary);
    const file = isMultipart && isBytes && !inner.some(({ properties }) => properties);
    const type = String(own.contentType)
      .split(",")
      .map((one) => one.trim())
      .find((one) => MEDIA_TYPE.test(one) && !one.includes("*"));
    const encoding = { ...encodingOf(own), contentType: type, file: file || undefined };
    if (Object.values(encoding).some((setting) => setting !== undefined))
      encodings.push([name, encoding]);
    if (!file) return [name, field];
    const { description } = field;
    const isList = inner.some(({ items }) => items);
    return [
      name,
      isList
        ? { type: "array", description, items: FILE_SCHEMA }
        : withNotes({ ...FILE_SCHEMA, description }, [FILE_SCHEMA.description]),
    ];
  });
  return {
    body: { ...body, encoding: encodings.length > 0 ? Object.fromEntries(encodings) : undefined },
    schema: { ...schema, properties: Object.fromEntries(fields) },
  };
}

/** How a parameter, or a field of a form, is written. */
export function encodingOf({ style, explode, allowReserved }: Node): Encoding {
  return {
    style: typeof style === "string" ? style : undefined,
    explode: typeof explode === "boolean" ? explode : undefined,
    allowReserved: allowReserved === true || undefined,
  };
}
