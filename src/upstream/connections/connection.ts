import { GROUP_NAME, GROUP_NAME_RULE } from "../../api/names.ts";
import type {
  Connection,
  ConnectionOptions,
  McpOAuthOptions,
  OAuthOptions,
} from "../../catalog/connection.ts";
import { isObject } from "../../util/json.ts";
import { type Names, type OptionNames, unknownOption } from "../../util/options.ts";
import { isSecure } from "../../util/urls.ts";
import { demand, lend } from "./access.ts";

const TOKEN = { type: true, description: true, shared: true } as const;
const CLIENT = {
  ...TOKEN,
  issuer: true,
  clientId: true,
  clientSecret: true,
  clientAuth: true,
  scopes: true,
  params: true,
} as const;

const OPTIONS: Record<ConnectionOptions["type"], Names> = {
  token: TOKEN,
  oauth: {
    ...CLIENT,
    authorizeUrl: true,
    tokenUrl: true,
    revokeUrl: true,
  } satisfies OptionNames<OAuthOptions>,
  mcp: { ...CLIENT, url: true } satisfies OptionNames<McpOAuthOptions>,
};

/**
 * A credential that each caller has for another service. A tool or a service names it as its
 * `connection`, and `run` gets `ctx.token`.
 *
 * @example const account = connection("github", { type: "token" })
 */
export function connection(name: string, options: ConnectionOptions): Connection {
  const problem = problemOf(name, options);
  if (problem) throw new Error(`Toolpost: connection "${name}" cannot work: ${problem}.`);
  const created: Connection = {
    name,
    options,
    demand: (borrower) => demand(created, borrower),
    lend: (borrower, code) => lend(created, borrower, code),
  };
  return created;
}

function problemOf(name: string, options: ConnectionOptions): string | undefined {
  if (typeof name !== "string" || !GROUP_NAME.test(name)) return `a name is ${GROUP_NAME_RULE}`;
  if (!Object.hasOwn(OPTIONS, options?.type)) return 'it needs a type: "token", "oauth" or "mcp"';
  const unknown = unknownOption(options, OPTIONS[options.type]);
  if (unknown) return unknown;
  if (typeof (options.shared ?? false) !== "boolean") return "shared must be true or false";
  if (options.type === "token") return undefined;

  const { scopes = [], params = {}, clientAuth = "basic", issuer, clientId } = options;
  if (!Array.isArray(scopes)) return "scopes must be a list";
  if (!isObject(params)) return "params must be an object";
  if (!["basic", "post"].includes(clientAuth)) return 'clientAuth must be "basic" or "post"';
  for (const [option, value] of Object.entries(options)) {
    if (!/^(issuer|url|\w+Url)$/.test(option) || !value || String(value).includes("{{")) continue;
    const url = URL.parse(value);
    if (!url || !isSecure(url)) return `its ${option} must be an https URL`;
  }
  if (options.type === "mcp") {
    if (!options.url) return "it needs the server's url";
    return options.clientSecret && !(clientId && issuer)
      ? "a clientSecret needs its clientId and its issuer"
      : undefined;
  }
  if (!clientId) return "it needs a clientId";
  const { authorizeUrl, tokenUrl } = options;
  const hasEndpoints = authorizeUrl || tokenUrl ? authorizeUrl && tokenUrl : issuer;
  return hasEndpoints ? undefined : "it needs an issuer, or both authorizeUrl and tokenUrl";
}
