import { messageOf } from "../../api/errors.ts";
import {
  type Endpoint,
  endpointOf,
  HEADER_NAME,
  PLACEHOLDER,
  splitAtQuery,
} from "../../upstream/endpoint.ts";
import type { Address, BaseLock } from "../../upstream/lock.ts";
import { readDevVars } from "../dev-vars.ts";

export interface AddressOptions {
  url?: string;
  bearer?: string;
  header?: string[];
  tools?: string[];
  json?: boolean;
}

const CREDENTIAL = /auth|key$|token|secret|passw|cookie|credential|signature|^(sig|code)$/i;

/** What the user chose about a server: the part of its lock that the server has no say in. */
export type Source = Omit<BaseLock, "lockVersion">;

/** Applies the command line to a source. A lock is committed, so a credential in it is refused. */
export function sourceFrom(base: Source, options: AddressOptions): Source {
  const { url = base.url, bearer, header = [], tools } = options;
  if (bearer !== undefined && !/^[A-Z_][A-Z\d_]*$/.test(bearer)) {
    throw new Error(
      "--bearer takes a secret's name in capitals, such as API_TOKEN, not its value.",
    );
  }
  const given = header.map(parseHeader);
  if (bearer) given.push(["authorization", `Bearer {{${bearer}}}`]);
  const [, query] = splitAtQuery(options.url ?? "");
  for (const [name, value] of [...given, ...new URLSearchParams(query)]) {
    if (!CREDENTIAL.test(name) || value.match(PLACEHOLDER)) continue;
    throw new Error(
      `"${name}" looks like a credential, and the lock file would hold it. ` +
        "Put it in .dev.vars as SOME_NAME, and write {{SOME_NAME}} in its place.",
    );
  }
  const headers =
    given.length > 0 ? { ...base.headers, ...Object.fromEntries(given) } : base.headers;
  const only = tools?.flatMap((patterns) => patterns.split(/[\s,]+/)).filter(Boolean);
  return { url: url.trim(), headers, only: only ?? base.only };
}

/** An address with its secrets from the environment or `.dev.vars`. */
export async function localEndpoint(name: string, address: Address): Promise<Endpoint> {
  const devVars = await readDevVars(process.cwd());
  try {
    return endpointOf(address, (secret) => process.env[secret]?.trim() || devVars[secret]?.trim());
  } catch (error) {
    const hint = "{{NAME}} is read from the environment, then from .dev.vars.";
    throw new Error(`${name} cannot be reached: ${messageOf(error)}. ${hint}`);
  }
}

function parseHeader(text: string): [string, string] {
  const [, name = "", value = ""] = /^\s*([^:\s]*)\s*:([ -~]*)$/.exec(text) ?? [];
  if (HEADER_NAME.test(name) && value.trim()) return [name.toLowerCase(), value.trim()];
  throw new Error('A header is one line of the form "Name: value", such as "X-Api-Key: {{KEY}}".');
}
