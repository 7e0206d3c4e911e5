import { signal } from "@preact/signals";

export type Query = Record<string, string | undefined>;

/** `#/sessions/abc?owner=ci` is the view `sessions`, the ID `abc` and a query with an `owner`. */
export interface Route {
  view: string;
  id?: string;
  query: Query;
}

/** A link that someone typed may hold a bare `%`, which then stands for itself. */
export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function currentRoute(): Route {
  const [path = "", query] = location.hash.split("?");
  const [, view = "", id] = path.split("/");
  return {
    view: view.toLowerCase(),
    id: id ? decode(id) : undefined,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export const route = signal(currentRoute());
addEventListener("hashchange", () => (route.value = currentRoute()));

/** The tenant that an operator has picked goes along with every link. */
export function link(view: string, id?: string, query?: Query): string {
  const given = Object.entries({ tenant: route.value.query.tenant, ...query });
  const search = `${new URLSearchParams(given.filter(([, value]) => value !== undefined) as string[][])}`;
  return `#/${view}${id === undefined ? "" : `/${encodeURIComponent(id)}`}${search && `?${search}`}`;
}

/** This page, with some of its query changed. */
export function linkWith(changes: Query): string {
  const { view, id, query } = route.value;
  return link(view, id, { ...query, ...changes });
}
