// Reads an API's response. It is never held to a schema: what the API said is what the caller needs.

import { Buffer } from "node:buffer";
import { DEFAULT_LIMITS } from "../../api/limits.ts";
import { MAX_DEPTH } from "../../calls/outcome.ts";
import { content } from "../../catalog/content.ts";
import { isDeeperThan, parseOr, quoteInexact } from "../../util/json.ts";
import { weighJson } from "../../util/weigh.ts";
import { JSON_TYPE, TEXT_TYPE } from "./lock.ts";

const { outputBytes: MAX_BYTES, parsedBytes: MAX_PARSED_BYTES } = DEFAULT_LIMITS;

/** The API answered, but its answer would not fit in memory. */
export class TooLarge extends Error {}

/** Takes the secrets out of a text that is to be shown. */
export type Scrub = (text: string) => string;

/** Rejects if the body is cut off. */
export async function bytesOf({ body }: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.byteLength;
    if (size > MAX_BYTES) throw new TooLarge(`The response is larger than ${MAX_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** JSON as its value, other text as a string, and anything else as content. No body is `null`. */
export function outputOf(bytes: Buffer, headers: Headers, uri: string, scrub: Scrub): unknown {
  if (bytes.length === 0) return null;
  const type = headers.get("content-type") ?? "";
  if (type && !TEXT_TYPE.test(type)) return fileOf(bytes, type, uri);
  const text = scrub(textOf(bytes, headers));
  // Servers send JSON under the wrong type, but `42` as plain text stays text.
  const isJson =
    JSON_TYPE.test(type) || (/^(text\/(plain|html)|$)/i.test(type) && /^\s*[[{]/.test(text));
  if (!isJson)
    return !type && text.includes("\uFFFD") ? fileOf(bytes, "application/octet-stream", uri) : text;
  if (weighJson(text) > MAX_PARSED_BYTES || isDeeperThan(text, MAX_DEPTH)) {
    throw new TooLarge("The response has too many values, or nests them too deeply.");
  }
  return parseOr(quoteInexact(text), text);
}

export function textOf(bytes: Buffer, headers: Headers): string {
  const [, charset] = /charset="?([\w-]+)/i.exec(headers.get("content-type") ?? "") ?? [];
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return new TextDecoder().decode(bytes);
  }
}

function fileOf(bytes: Buffer, type: string, uri: string): unknown {
  const mimeType = type.replace(/\s*;.*/, "").toLowerCase();
  const [kind] = mimeType.split("/");
  const data = bytes.toString("base64");
  if (kind === "image" || kind === "audio") return content([{ type: kind, mimeType, data }]);
  return content([{ type: "resource", resource: { uri, mimeType, blob: data } }]);
}
