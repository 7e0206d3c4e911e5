import { messageOf } from "../api/errors.ts";
import { LibraryError } from "../catalog/tool.ts";
import { type Env, settingOf } from "../util/env.ts";
import { isSecure } from "../util/urls.ts";
import type { Address } from "./lock.ts";

export const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
export const CREDENTIAL_NAME =
  /auth|key$|token|secret|passw|cookie|credential|signature|^(sig|code)$/i;
/** workerd sends none, and firewalls refuse a request without one. */
export const USER_AGENT = "toolpost/1";
const CREDENTIAL_SECRET = /(key|token|secret|password)$/i;
const MIN_CREDENTIAL_LENGTH = 8;
/** A shorter value, or part of a URL, may well be an ordinary word. */
export const KEY_LENGTH = 16;

/** An address with its secrets filled in. */
export interface Endpoint {
  url: string;
  headers: Record<string, string>;
  secrets: string[];
  /** The secrets that give access. Others, such as a host or an account, belong in some outputs. */
  credentials?: string[];
}

/** A caller's token, and its header if it is not sent as a bearer token. */
export interface Bearer {
  token?: string;
  header?: string;
}

/** Throws an error that is safe to show: it names secrets and never quotes them. */
export function endpointOf(
  address: Address,
  lookUp: (name: string) => string | undefined,
): Endpoint {
  const secrets: string[] = [];
  const credentials: string[] = [];
  function keep(value: string, isCredential: boolean): string {
    secrets.push(value);
    if (isCredential && value.length >= MIN_CREDENTIAL_LENGTH) credentials.push(value);
    return value;
  }
  const fill = (template: string, place = "", encode: (value: string) => string = String): string =>
    template.replace(PLACEHOLDER, (_placeholder, name: string) => {
      const value = lookUp(name);
      if (!value) throw new Error(`${name} is not set`);
      if (/[^ -~]/.test(value)) throw new Error(`${name} must be one line of plain ASCII`);
      return encode(keep(value, CREDENTIAL_NAME.test(place) || CREDENTIAL_SECRET.test(name)));
    });
  function fillHeader(name: string, template: string): string {
    if (!/^Basic /i.test(template)) return fill(template, name);
    // Base64 has no colon, so a login that has one is yet to be encoded.
    const login = fill(template.slice("Basic ".length));
    const [, password] = /:(.*)/.exec(login) ?? [];
    if (password) keep(password, true);
    return `Basic ${keep(password === undefined ? login : btoa(login), true)}`;
  }
  const headers = Object.entries(address.headers ?? {}).map(([name, template]) => [
    name,
    fillHeader(name, template),
  ]);
  const [base, query] = splitAtQuery(address.url);
  const added = Object.entries(address.query ?? {}).map(([name, template]) =>
    [name, fill(template, name)].map(encodeURIComponent).join("="),
  );
  const parameters = [fill(query.slice(1), "", encodeURIComponent), ...added];
  const search = parameters
    .filter(Boolean)
    .join("&")
    .replace(/^(?=.)/, "?");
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
  return { url: url.href, headers: Object.fromEntries(headers), secrets, credentials };
}

/** `endpointOf`, with a caller's token too. It takes the way of any secret: over https, and never quoted. */
export function endpointWith(
  address: Address,
  lookUp: (name: string) => string | undefined,
  { token, header }: Bearer = {},
): Endpoint {
  if (token === undefined) return endpointOf(address, lookUp);
  const added = header
    ? { [header.toLowerCase()]: "{{CALLERS_TOKEN}}" }
    : { authorization: "Bearer {{CALLERS_TOKEN}}" };
  return endpointOf({ ...address, headers: { ...address.headers, ...added } }, (name) =>
    name === "CALLERS_TOKEN" ? token : lookUp(name),
  );
}

/** `endpointWith` in the Worker, where a secret that is missing ends the call before it is sent. */
export function endpointFor(
  service: string,
  address: Address,
  env: Env,
  bearer?: Bearer,
): Endpoint {
  try {
    return endpointWith(address, (secret) => settingOf(env, secret), bearer);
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
  return secrets.reduce((rest, secret) => rest.replaceAll(spellingsOf(secret), "[secret]"), text);
}

/** Servers differ in which marks they escape in JSON or a URL: `/` may be `\/`, `\u002F` or `%2f`. */
function spellingsOf(secret: string): RegExp {
  const pattern = secret.replace(/[ -,./:-@[-^`{-~]/g, (mark) => {
    const code = mark.charCodeAt(0).toString(16);
    const escaped = `(?:%|\\\\u00)(?:${code}|${code.toUpperCase()})`;
    return `(?:${escaped}|\\\\?\\x${code}${mark === " " ? "|\\+" : ""})`;
  });
  return new RegExp(pattern, "g");
}

/** A server's or the runtime's account of a failure, on one short line and without secrets. */
export function briefly(text: string, endpoint: Endpoint): string {
  return redact(text, endpoint).replace(/\s+/g, " ").trim().slice(0, 500);
}

export function quotesSecret(value: unknown, { secrets }: Endpoint): boolean {
  const text = JSON.stringify(value);
  return redact(text, { secrets: secrets.filter(({ length }) => length >= KEY_LENGTH) }) !== text;
}
