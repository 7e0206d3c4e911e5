import { useEffect, useState } from "preact/hooks";

/** `#/sessions/abc?owner=ci` is the view `sessions`, the ID `abc` and the owner `ci`. */
export interface Route {
  view: string;
  id?: string;
  owner?: string;
}

export function link(view: string, id?: string, owner?: string): string {
  const query = owner === undefined ? "" : `?${new URLSearchParams({ owner })}`;
  return `#/${view}${id === undefined ? "" : `/${encodeURIComponent(id)}`}${query}`;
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
    owner: new URLSearchParams(query).get("owner") ?? undefined,
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = () => setRoute(currentRoute());
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
