import { useState } from "preact/hooks";
import type { Page } from "../../../client/index.ts";
import { type Loaded, useLoad } from "./use-load.ts";

export interface Paged<Item> extends Loaded<Item[]> {
  /** Present while the list goes on. */
  more?(): void;
}

/** The start of a paged list. Every load reads it from the top, so that all of it is current. */
export function usePages<Name extends string, Item>(
  name: Name,
  list: (page: { cursor?: string }) => Promise<Page<NoInfer<Name>, Item>>,
  inputs: unknown[] = [],
): Paged<Item> {
  const [pages, setPages] = useState(1);
  const { value, error, reload } = useLoad(async () => {
    const items: Item[] = [];
    let cursor: string | undefined;
    for (let read = 0; read < pages && (read === 0 || cursor); read++) {
      const page = await list({ cursor });
      items.push(...page[name]);
      cursor = page.nextCursor;
    }
    return { items, cursor };
  }, [pages, ...inputs]);
  return {
    value: value?.items,
    error,
    reload,
    more: value?.cursor ? () => setPages(pages + 1) : undefined,
  };
}
