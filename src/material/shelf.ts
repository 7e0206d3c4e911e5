import { ApiError } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import { aliasOf } from "../api/names.ts";
import { type Caller, demand, may } from "../auth/grants.ts";
import { perGrants } from "../auth/per-grants.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { CatalogPrompt, CatalogResource, Material } from "../catalog/material.ts";

/** Bounds the work of matching templates. */
const MAX_URI_LENGTH = 4096;

interface Described {
  name: string;
  description: string;
  mimeType?: string;
}

export interface Listing {
  prompts: (Described & Pick<CatalogPrompt, "alias" | "arguments">)[];
  resources: (Described & { uri: string })[];
  resourceTemplates: (Described & { uriTemplate: string })[];
}

/** The prompts and resources of a catalog. Finding one throws unless the caller may read it. */
export interface Shelf {
  limits: Limits;
  hasPrompts: boolean;
  hasResources: boolean;
  list(caller: Caller): Listing;
  /** By either form of its name. */
  prompt(caller: Caller, name: string): CatalogPrompt;
  /** By its URI, its template, or a URI that fits the template. */
  resource(caller: Caller, uri: string): CatalogResource;
}

export function createShelf(
  { catalog, limits }: { catalog: Catalog; limits: Limits },
  onlyService?: string,
): Shelf {
  const isServed = ({ service }: Material): boolean => service === (onlyService ?? service);
  const prompts = [...catalog.prompts.values()].filter(isServed);
  const resources = [...catalog.resources.values()].filter(isServed);
  const templates = resources.filter(isTemplate).sort((a, b) => fixedLength(b) - fixedLength(a));

  function allowed<M extends Material>(caller: Caller, found: M | undefined, what: string): M {
    if (!found || !isServed(found)) throw new ApiError("not_found", `There is no ${what}.`);
    demand(caller, `call:${found.service}.*`);
    return found;
  }

  return {
    limits,
    hasPrompts: prompts.length > 0,
    hasResources: resources.length > 0,
    list: perGrants((caller) => {
      const isVisible = ({ service }: Material): boolean => may(caller, `call:${service}.*`);
      const visible = resources.filter(isVisible);
      return {
        prompts: prompts.filter(isVisible).map((prompt) => ({
          ...describe(prompt),
          alias: prompt.alias,
          arguments: prompt.arguments,
        })),
        resources: visible
          .filter((resource) => !isTemplate(resource))
          .map((resource) => ({ ...describe(resource), uri: resource.definition.uri })),
        resourceTemplates: visible
          .filter(isTemplate)
          .map((resource) => ({ ...describe(resource), uriTemplate: resource.definition.uri })),
      };
    }),
    prompt: (caller, name) =>
      allowed(caller, catalog.prompts.get(aliasOf(name)), `prompt named "${name}"`),
    resource(caller, uri) {
      if (uri.length > MAX_URI_LENGTH) {
        throw new ApiError("invalid_request", `A URI has at most ${MAX_URI_LENGTH} characters.`);
      }
      const found = catalog.resources.get(uri) ?? templates.find((template) => template.match(uri));
      return allowed(caller, found, `resource at ${uri}`);
    },
  };
}

function isTemplate({ variables }: CatalogResource): boolean {
  return variables.length > 0;
}

/** Of two templates that fit a URI, the one that spells out more of it is meant. */
function fixedLength({ definition }: CatalogResource): number {
  return definition.uri.replace(/\{.*?\}/g, "").length;
}

function describe({ name, definition }: Material): Described {
  const mimeType = "mimeType" in definition ? definition.mimeType : undefined;
  return { name, description: definition.description, mimeType };
}
