import { messageOf } from "../../api/errors.ts";
import {
  CREDENTIAL_NAME,
  type Endpoint,
  endpointWith,
  HEADER_NAME,
  PLACEHOLDER,
  splitAtQuery,
} from "../../upstream/endpoint.ts";
import type { Address, BaseLock } from "../../upstream/lock.ts";
import { readDevVars } from "../dev-vars.ts";

export interface AddressOptions {
  url?: string;
  bearer?: string;
  basic?: string;
  query?: string[];
  header?: string[];
  tools?: string[];
  json?: boolean;
}

type Pair = [name: string, value: string];

/** What the user chose about a server: the part of its lock that the server has no say in. */
export type Source = Omit<BaseLock, "lockVersion">;

/** Applies the command line to a source. A lock is committed, so a credential in it is refused. */
export function sourceFrom(base: Source, options: AddressOptions): Source {
  const { url = base.url, bearer, basic, header = [], query = [], tools } = options;
  const headers = header.map(parseHeader);
  if (bearer !== undefined) headers.push(authorization("Bearer", bearer));
  if (basic !== undefined) headers.push(authorization("Basic", basic));
  const parameters = query.map(parseParameter);
  const [, inUrl] = splitAtQuery(options.url ?? "");
  refuseCredentials(
    [...headers, ...parameters, ...new URLSearchParams(inUrl)].filter(
      ([, value]) => !value.match(PLACEHOLDER),
    ),
    "Put it in .dev.vars as SOME_NAME, and write {{SOME_NAME}} in its place.",
  );
  const only = tools?.flatMap((patterns) => patterns.split(/[\s,]+/)).filter(Boolean);
  return {
    url: url.trim(),
    headers: merged(base.headers, headers),
    query: merged(base.query, parameters),
    only: only ?? base.only,
  };
}

export function refuseCredentials(pairs: Iterable<Pair>, advice: string): void {
  for (const [name] of pairs) {
    if (!CREDENTIAL_NAME.test(name)) continue;
    throw new Error(
      `"${name}" looks like a credential, and the lock file would hold it. ${advice}`,
    );
  }
}

/** Looks a secret up in the environment, then in `.dev.vars`. */
export async function localSecrets(): Promise<(name: string) => string | undefined> {
  const devVars = await readDevVars(process.cwd());
  return (name) => process.env[name]?.trim() || devVars[name]?.trim();
}

/** An address with its local secrets, and with `token` if there is one. */
export async function localEndpoint(
  name: string,
  address: Address,
  token?: string,
): Promise<Endpoint> {
  const secrets = await localSecrets();
  try {
    return endpointWith(address, secrets, { token });
  } catch (error) {
    const hint = "{{NAME}} is read from the environment, then from .dev.vars.";
    throw new Error(`${name} cannot be reached: ${messageOf(error)}. ${hint}`);
  }
}

function parseHeader(text: string): Pair {
  const [, name = "", value = ""] = /^\s*([^:\s]*)\s*:([ -~]*)$/.exec(text) ?? [];
  if (HEADER_NAME.test(name) && value.trim()) return [name.toLowerCase(), value.trim()];
  throw new Error('A header is one line of the form "Name: value", such as "X-Api-Key: {{KEY}}".');
}

function parseParameter(text: string): Pair {
  const [, name, value] = /^([^=]+)=(.+)$/.exec(text.trim()) ?? [];
  if (name && value) return [name, value];
  throw new Error('--query takes "name=value", such as "api_key={{KEY}}".');
}

function authorization(scheme: string, secret: string): Pair {
  if (/^[A-Z_][A-Z\d_]*$/.test(secret)) return ["authorization", `${scheme} {{${secret}}}`];
  throw new Error(
    `--${scheme.toLowerCase()} takes a secret's name in capitals, such as API_TOKEN, not its value.`,
  );
}

function merged(base: Address["headers"], given: Pair[]): Address["headers"] {
  return given.length > 0 ? { ...base, ...Object.fromEntries(given) } : base;
}
