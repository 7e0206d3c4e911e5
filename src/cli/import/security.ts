// A document's security schemes. No credential is sent unless the user names one.
import { listOf } from "../../schema/walk.ts";
import { isSecure } from "../../util/urls.ts";
import { type Document, type Node, nodeOf } from "./document.ts";

export interface Scheme {
  /** Where its credential goes. */
  in: string;
  name: string;
  /** The option that sends it, given the stem of a secret's name. */
  option(stem: string): string;
  /** For `connection()`, if callers can connect their own accounts. */
  oauth?: { issuer?: string; authorizeUrl?: string; tokenUrl?: string; scopes: string[] };
}

/** `operations` are the ones that are imported, and say which scopes are needed. */
export function schemesOf(document: Document, operations: Node[]): Scheme[] {
  const { components, securityDefinitions, security } = document.root;
  const declared = nodeOf(nodeOf(components).securitySchemes ?? securityDefinitions);
  return Object.entries(declared).flatMap(([key, given]) => {
    const scopes = operations.flatMap((operation) => {
      const choices = listOf(operation.security ?? security).map((choice) => nodeOf(choice)[key]);
      return listOf(choices.find(Array.isArray)).map(String);
    });
    try {
      const scheme = document.follow(given);
      return { ...placeOf(scheme), oauth: oauthOf(scheme, [...new Set(scopes)]) };
    } catch {
      return [];
    }
  });
}

function placeOf({ type, scheme = type, ...rest }: Node): Scheme {
  if (type !== "apiKey") {
    const isBasic = /^basic$/i.test(String(scheme));
    const option = (stem: string): string =>
      isBasic ? `--basic ${stem}_LOGIN` : `--bearer ${stem}_TOKEN`;
    return { in: "header", name: "authorization", option };
  }
  const [place, name] = [String(rest.in), String(rest.name)];
  // The advice may be pasted into a shell.
  const shown = /^[\w.-]+$/.test(name) ? name : "NAME";
  const start = { query: `--query "${shown}=`, cookie: `--header "Cookie: ${shown}=` }[place];
  return {
    in: place,
    name,
    option: (stem) => `${start ?? `--header "${shown}: `}{{${stem}_KEY}}"`,
  };
}

/** Braces are kept out, since a connection would read `{{NAME}}` as one of the Worker's secrets. */
function oauthOf(scheme: Node, needed: string[]): Scheme["oauth"] {
  function urlOf(text: unknown): string | undefined {
    const url = typeof text === "string" && URL.parse(text);
    return url && isSecure(url) && !/[{}]/.test(text + url.href) ? url.href : undefined;
  }
  const scopes = needed.filter((scope) => /^[!#-z|~]+$/.test(scope));
  const issuer = urlOf(scheme.openIdConnectUrl)?.replace(/\/\.well-known\/.*/, "");
  if (issuer) return { issuer, scopes };
  // OpenAPI 2 has one flow, in the scheme itself.
  const flow = nodeOf(nodeOf(scheme.flows).authorizationCode ?? scheme);
  const [authorizeUrl, tokenUrl] = [flow.authorizationUrl, flow.tokenUrl].map(urlOf);
  return authorizeUrl && tokenUrl ? { authorizeUrl, tokenUrl, scopes } : undefined;
}
