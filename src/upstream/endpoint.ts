import { messageOf } from "../api/errors.ts";
import { LibraryError } from "../catalog/tool.ts";
import { type Env, settingOf } from "../util/env.ts";
import { isSecure } from "../util/urls.ts";
import type { Address } from "./lock.ts";

export const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
/** A shorter value, or part of a URL, may well be an ordinary word. */
const KEY_LENGTH = 16;

/** An address with its secrets filled in. */
export interface Endpoint {
  url: string;
  headers: Record<string, string>;
  secrets: string[];
}

/** Throws an error that is safe to show: it names secrets and never quotes them. */
export function endpointOf(
  address: Address,
  lookUp: (name: string) => string | undefined,
): Endpoint {
  const secrets: string[] = [];
  const fill = (template: string, encode: (value: string) => string = String): string =>
    template.replace(PLACEHOLDER, (_placeholder, name: string) => {
      const value = lookUp(name);
      if (!value) throw new Error(`${name} is not set`);
      if (/[^ -~]/.test(value)) throw new Error(`${name} must be one line of plain ASCII`);
      secrets.push(value);
      return encode(value);
    });
  const headers = Object.entries(address.headers ?? {}).map(([name, value]) => [name, fill(value)]);
  const [base, query] = splitAtQuery(address.url);
  const search = fill(query, encodeURIComponent);
  const sendsSecrets = secrets.length > 0;
  const url = URL.parse(fill(base) + search);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error("its URL must start with https:// or http://");
  }
  if (url.username || url.password) throw new Error("its URL has a password, which needs a header");
  if (sendsSecrets && !isSecure(url)) {
    throw new Error("secrets are sent only over https, or to this machine");
  }
  // A URL that is itself a secret has its key in the path or query, and servers quote just those.
  const parts = (url.pathname + url.search).split(/[/?&=]/);
  secrets.push(...parts.filter((part) => part.length >= KEY_LENGTH && !address.url.includes(part)));
  return { url: url.href, headers: Object.fromEntries(headers), secrets };
}

/** `endpointOf` in the Worker, where a secret that is missing ends the call before it is sent. */
export function endpointFor(service: string, address: Address, env: Env): Endpoint {
  try {
    return endpointOf(address, (secret) => settingOf(env, secret));
  } catch (error) {
    throw new LibraryError(`${service} cannot be called: ${messageOf(error)}.`, {
      code: "misconfigured",
    });
  }
}

/** Unlike `URL`, this takes a URL with placeholders. The query keeps its `?`. */
export function splitAtQuery(url: string): [base: string, query: string] {
  const at = url.search(/\?|$/);
  return [url.slice(0, at), url.slice(at)];
}

/** Servers and runtimes quote URLs and headers in their errors. */
export function redact(text: string, { secrets }: Pick<Endpoint, "secrets">): string {
  return secrets
    .flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)])
    .reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text);
}

/** A server's or the runtime's account of a failure, on one short line and without secrets. */
export function briefly(text: string, endpoint: Endpoint): string {
  return redact(text, endpoint).replace(/\s+/g, " ").trim().slice(0, 500);
}

export function quotesSecret(value: unknown, { secrets }: Endpoint): boolean {
  const text = JSON.stringify(value);
  return redact(text, { secrets: secrets.filter(({ length }) => length >= KEY_LENGTH) }) !== text;
}
