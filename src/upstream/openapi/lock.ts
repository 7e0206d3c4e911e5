// All that the Worker knows of a REST API. The OpenAPI document itself is only read by the CLI.

import type { JsonSchema } from "../../api/types.ts";
import { type BaseLock, matches } from "../lock.ts";

/** The contents of `tools/<name>.lock.json`, which `toolpost import` and `toolpost sync` write. */
export interface OpenApiLock extends BaseLock {
  /** The document's path or URL. */
  openapi: string;
  /** `url` was given as `--url`, so the document's servers have no say. */
  ownUrl?: boolean;
  server: { name: string; version: string };
  tools: Record<string, Operation>;
}

export interface Operation {
  method: string;
  /** With a `{name}` for each path parameter. It may end in a query. */
  path: string;
  /** Its server, if that is not the lock's. */
  url?: string;
  description: string;
  /** The response in prose. It is no schema, because APIs break theirs. */
  returns?: string;
  tags?: string[];
  inputSchema: JsonSchema;
  /** By input field. Every other field belongs to the body. */
  parameters: Record<string, Parameter>;
  body?: Body;
  /** The `Accept` header, if it is not `application/json`. */
  accept?: string;
  idempotencyHeader?: string;
  /** The redirects that are its result, and so no failure. */
  redirects?: number[];
}

/** How a value is written. What is left out has OpenAPI's default. */
export interface Encoding {
  style?: string;
  explode?: boolean;
  allowReserved?: boolean;
  contentType?: string;
  /** It is bytes, which the input gives as `FILE_SCHEMA` says. */
  file?: boolean;
}

export interface Parameter extends Encoding {
  /** `path`, `query`, `header` or `cookie`. */
  in: string;
  /** Its name in the request, if that is not its input field's. */
  name?: string;
}

export interface Body extends Pick<Encoding, "file"> {
  contentType: string;
  required?: boolean;
  /** It is no object, so it is the input field `body`. */
  whole?: boolean;
  /** For the fields of a form. */
  encoding?: Record<string, Encoding>;
}

export const FILE_SCHEMA: JsonSchema = {
  type: ["string", "object"],
  description: "A file: its bytes in base64, or an object with either data or text.",
  properties: {
    data: { type: "string", description: "The bytes, in base64." },
    text: { type: "string" },
    filename: { type: "string" },
    contentType: { type: "string" },
  },
  additionalProperties: false,
};

export const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
export const FORM_TYPE = /^application\/x-www-form-urlencoded/i;
export const MULTIPART_TYPE = /^multipart\/form-data/i;
export const TEXT_TYPE =
  /^text\/|^[^;]*(\bxml|yaml|json[\w-]*|javascript|graphql|sql|jwt|urlencoded)\s*(;|$)/i;

export const PATH_PARAMETER = /\{([^{}]+)\}/g;

/** What an `operationId` becomes as a tool's name. */
export function asToolName(text: string): string {
  return text.replace(/[^\w.-]/gu, "_");
}

/** A pattern is a tool's name or `operationId`, the start of one and `*`, or `tag:` and a tag. */
export function selects(pattern: string, name: string, tags: string[] = []): boolean {
  const [, isTag, start = "", star] = /^(tag:)?(.*?)(\*?)$/s.exec(pattern) ?? [];
  const wanted = asToolName(start) + star;
  if (!isTag) return matches(wanted, name);
  return tags.some((tag) => matches(wanted.toLowerCase(), asToolName(tag).toLowerCase()));
}
