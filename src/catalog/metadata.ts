// What MCP hosts show of a tool or a resource. None of it changes how a call is made.

import type { Icon } from "@modelcontextprotocol/server";
import type { JsonObject } from "../api/types.ts";
import { isObject } from "../util/json.ts";

export interface Metadata<Annotations> {
  /** Its name for people. */
  title?: string;
  icons?: Icon[];
  annotations?: Annotations;
  /** Listed as it is, for hosts and their extensions. */
  _meta?: JsonObject;
}

export const METADATA_OPTIONS = { title: true, icons: true, _meta: true } as const;

/** A resource whose URI begins with this is an MCP App: a page that a host shows in its chat. */
export const APP_SCHEME = "ui://";
export const APP_MIME_TYPE = "text/html;profile=mcp-app";

/** A definition's metadata. Throws if it is malformed, since clients would refuse the whole list. */
export function metadataOf<Annotations>(definition: Metadata<Annotations>): Metadata<Annotations> {
  const { title, icons, annotations, _meta } = definition;
  if (title !== undefined && typeof title !== "string") throw new Error("title must be text");
  if (icons !== undefined && !(Array.isArray(icons) && icons.every(isIcon))) {
    throw new Error("icons must be a list of { src, mimeType?, sizes?, theme? }, each src a URL");
  }
  if (_meta !== undefined && !isObject(_meta)) throw new Error("_meta must be an object");
  return { title, icons, annotations, _meta };
}

function isIcon(icon: Icon | undefined): boolean {
  const { src = "", sizes = [], theme = "light" } = icon ?? {};
  return URL.canParse(src) && Array.isArray(sizes) && ["light", "dark"].includes(theme);
}
