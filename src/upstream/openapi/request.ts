// Turns a tool's input into an HTTP request. Whatever throws here has sent nothing.

import { isObject } from "../../util/json.ts";
import { percentDecoded } from "../../util/urls.ts";
import { type Endpoint, splitAtQuery, USER_AGENT } from "../endpoint.ts";
import {
  type Body,
  type Encoding,
  FORM_TYPE,
  JSON_TYPE,
  MULTIPART_TYPE,
  type Operation,
  PATH_PARAMETER,
  type Parameter,
} from "./lock.ts";
import { multipartOf, type Part } from "./multipart.ts";
import { type Encode, joined, type Pair, pairsOf, percentEncoded, textOf } from "./styles.ts";

/** Rails, Laravel and others take this parameter as the request's method. */
const METHOD_OVERRIDE = "_method";

export interface ApiRequest {
  url: URL;
  method: string;
  headers: Headers;
  body?: string | Blob;
}

type Input = Record<string, unknown>;
type Argument = Parameter & { field: string; name: string; value: unknown };

/** Throws an error that says what is wrong with the input. The endpoint's headers and query win. */
export function requestFor(operation: Operation, input: Input, endpoint: Endpoint): ApiRequest {
  const all = Object.entries(operation.parameters).map(([field, parameter]): Argument => {
    const value = Object.hasOwn(input, field) ? (input[field] ?? undefined) : undefined;
    return { name: field, ...parameter, field, value };
  });
  const at = (place: string): Argument[] => all.filter((argument) => argument.in === place);

  const url = new URL(endpoint.url);
  const [path, query] = splitAtQuery(operation.path);
  const segments = path.split("/").map((segment) => segmentOf(segment, at("path")));
  url.pathname = url.pathname.replace(/\/+$/, "") + segments.join("/");
  const ownQuery = [url.search.slice(1), filled(query.slice(1), at("path"))].filter(Boolean);
  url.search = withPairs(ownQuery, "&", at("query"));

  const headers = new Headers({
    accept: operation.accept ?? "application/json",
    "user-agent": USER_AGENT,
  });
  for (const argument of at("header")) {
    const { field, name, value } = argument;
    if (value !== undefined)
      headers.set(name, oneLine(field, joined(name, value, argument, String)));
  }
  const fields = Object.entries(input).filter(([key]) => !Object.hasOwn(operation.parameters, key));
  const body = operation.body && bodyOf(operation.body, fields);
  const type =
    body instanceof Blob ? body.type : typeof body === "string" && operation.body?.contentType;
  if (type) headers.set("content-type", type);
  for (const [name, value] of Object.entries(endpoint.headers)) {
    if (name !== "content-type" || typeof body === "string") headers.set(name, value);
  }
  const cookies = withPairs(headers.get("cookie")?.split(/;\s*/) ?? [], "; ", at("cookie"));
  if (cookies) headers.set("cookie", cookies);
  return { url, method: operation.method, headers, body };
}

function filled(template: string, all: Argument[]): string {
  return template.replace(PATH_PARAMETER, (_template, name: string) => {
    const argument = all.find((one) => one.name === name);
    if (argument?.value === undefined) throw new Error(`${argument?.field ?? name} is required`);
    return joined(name, argument.value, argument, percentEncoded);
  });
}

/**
 * A value stays in its segment. An empty one would name the parent, as `..` does, and some proxies
 * decode `%2F` or drop a `;` suffix before they resolve dots.
 */
function segmentOf(template: string, all: Argument[]): string {
  const segment = filled(template, all);
  if (segment === template) return segment;
  if (segment && !/(^|[/\\])\.\.?([/\\;]|$)|^[/\\]+$/.test(percentDecoded(segment))) return segment;
  throw new Error(`${template} in the path cannot be empty, or have "." or ".." as a step`);
}

/** Whether a server may read `key` as one of `names`: in another letter case, or `a[]` as `a`. */
export function posesAs(key: string, names: string[]): boolean {
  const readings = [key.toLowerCase(), key.toLowerCase().replace(/\[.*/s, "")];
  return names.some((name) => readings.includes(name.toLowerCase()));
}

/** An exploded object chooses its own names, and must not pose as another parameter or a credential. */
function ownPairs(field: string, name: string, pairs: Pair[], taken: string[]): Pair[] {
  const others = [...taken, METHOD_OVERRIDE].filter((other) => !posesAs(name, [other]));
  const rival = pairs
    .map(([key]) => percentDecoded(key))
    .find((key) => key !== name && posesAs(key, others));
  if (rival) throw new Error(`${field} cannot set ${rival}, which is another parameter`);
  return pairs;
}

function withPairs(own: string[], separator: string, all: Argument[]): string {
  const taken = [
    ...own.flatMap((text) => [...new URLSearchParams(text).keys()]),
    ...all.map(({ name }) => name),
  ];
  const pairs = all.flatMap((argument) => {
    const { field, name, value } = argument;
    return ownPairs(field, name, pairsOf(name, value, argument, percentEncoded), taken);
  });
  return [...own, ...pairs.map(asText)].join(separator);
}

function asText([name, value]: Pair): string {
  return `${name}=${value}`;
}

function oneLine(field: string, text: string): string {
  if (/[^\t -~]/.test(text)) throw new Error(`${field} must be one line of plain ASCII`);
  return text;
}

function bodyOf(body: Body, fields: [string, unknown][]): ApiRequest["body"] {
  const { contentType, whole, required, encoding = {} } = body;
  if (fields.length === 0 && (whole || !required)) return undefined;
  const value = whole ? Object.fromEntries(fields).body : Object.fromEntries(fields);
  if (body.file) return fileOf("body", value, contentType);
  if (JSON_TYPE.test(contentType)) return JSON.stringify(value);
  const isMultipart = MULTIPART_TYPE.test(contentType);
  if (whole || !(isMultipart || FORM_TYPE.test(contentType))) return textOf(value);

  const how = (name: string): Encoding => (Object.hasOwn(encoding, name) && encoding[name]) || {};
  const names = fields.map(([name]) => name);
  const written = (name: string, field: unknown, encode: Encode): Pair[] =>
    ownPairs(name, name, formPairs(name, field, how(name), encode), names);
  if (!isMultipart) {
    const pairs = fields.flatMap(([name, field]) => written(name, field, percentEncoded));
    return pairs.map(asText).join("&");
  }
  const parts = fields.flatMap(([name, field]): Part[] => {
    if (how(name).file) {
      const files = [field ?? []].flat().map((file) => fileOf(name, file, how(name).contentType));
      return files.map((file) => ({ name, content: file, type: file.type }));
    }
    const type = partTypeOf(field, how(name));
    return written(name, field, String).map(([key, content]) => ({ name: key, content, type }));
  });
  return multipartOf(parts);
}

function hasStyle({ style, explode }: Encoding): boolean {
  return style !== undefined || explode !== undefined;
}

/** In a form, an object that has no style is JSON. */
function formPairs(name: string, value: unknown, how: Encoding, encode: Encode): Pair[] {
  if (hasStyle(how)) return pairsOf(name, value, { ...how, contentType: undefined }, encode);
  if (JSON_TYPE.test(how.contentType ?? "")) return pairsOf(name, value, how, encode);
  return pairsOf(name, [value].flat(), {}, encode);
}

function partTypeOf(value: unknown, how: Encoding): string | undefined {
  if (hasStyle(how)) return undefined;
  return how.contentType ?? ([value].flat().some(isObject) ? "application/json" : undefined);
}

function fileOf(field: string, given: unknown, type = "application/octet-stream"): File {
  const {
    data,
    text,
    filename = field,
    contentType = type,
  } = isObject(given) ? given : { data: given };
  if ((data === undefined) === (text === undefined)) {
    throw new Error(`${field} needs either data or text`);
  }
  const bytes = text === undefined ? bytesOf(field, String(data)) : String(text);
  return new File([bytes], String(filename), { type: oneLine(field, String(contentType)) });
}

function bytesOf(field: string, base64: string): Uint8Array {
  try {
    return Uint8Array.fromBase64(base64.replace(/^data:[^,]*;base64,/, ""));
  } catch {
    throw new Error(`${field} is not base64; to send text, give { "text": "…" }`);
  }
}
