// A document's security schemes. They are only advice: no credential is sent unless the user names one.
import { type Document, nodeOf } from "./document.ts";

export interface Scheme {
  /** Where its credential goes. */
  in: string;
  name: string;
  /** The option that sends it, given the stem of a secret's name. */
  option(secret: string): string;
}

export function schemesOf(document: Document): Scheme[] {
  const { components, securityDefinitions } = document.root;
  const declared = nodeOf(nodeOf(components).securitySchemes ?? securityDefinitions);
  return Object.values(declared).flatMap((given) => {
    try {
      return schemeOf(document.follow(given));
    } catch {
      return [];
    }
  });
}

function schemeOf({ type, scheme = type, ...rest }: Record<string, unknown>): Scheme[] {
  const authorization = { in: "header", name: "authorization" };
  if (/^basic$/i.test(String(scheme)))
    return [{ ...authorization, option: (stem) => `--basic ${stem}_LOGIN` }];
  if (type !== "apiKey") return [{ ...authorization, option: (stem) => `--bearer ${stem}_TOKEN` }];
  const [place, name] = [String(rest.in), String(rest.name)];
  // The advice may be pasted into a shell.
  const shown = /^[\w.-]+$/.test(name) ? name : "NAME";
  const start = { query: `--query "${shown}=`, cookie: `--header "Cookie: ${shown}=` }[place];
  return [
    { in: place, name, option: (stem) => `${start ?? `--header "${shown}: `}{{${stem}_KEY}}"` },
  ];
}
