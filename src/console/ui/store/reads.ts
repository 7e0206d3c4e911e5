// The one store. It holds only what the API has answered, and nothing edits it: an event or an
// action says what is out of date, and that is read again. See `streams.ts` for the events.

import {
  type Query,
  QueryClient,
  type UseQueryOptions,
  useInfiniteQuery,
  useQuery,
} from "@tanstack/preact-query";
import type { Page } from "../../../client/index.ts";
import { sleep } from "../../../client/transport.ts";
import { isPassing } from "./failures.ts";

/** The least time between two reads of one thing, however many events there are. */
const REREAD_MS = 150;
/** A filtered list may give empty pages. This many are read before the person is asked for more. */
const EMPTY_PAGES = 10;

/** For the few things of which no event tells. They are read again only while on the screen. */
export const POLLED = { refetchInterval: 1500 };

export const store = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", retry: (_, error) => isPassing(error), retryDelay: 1000 },
  },
});

export interface Loaded<T> {
  value?: T;
  /** Why there is no value. */
  error?: unknown;
}

export interface Paged<Item> extends Loaded<Item[]> {
  /** Present while the list goes on. */
  more?(): void;
}

type Options<T> = Omit<UseQueryOptions<T>, "queryKey" | "queryFn">;

/** A refusal takes the last answer off the screen. An outage leaves it, under the shell's notice. */
function loaded<T>(read: { data?: T; error: unknown; failureReason: unknown }): Loaded<T> {
  if (read.error) return { error: read.error };
  return read.data === undefined
    ? { error: read.failureReason ?? undefined }
    : { value: read.data };
}

export function useRead<T>(
  key: unknown[],
  read: () => Promise<T>,
  options?: Options<T>,
): Loaded<T> {
  return loaded(useQuery({ queryKey: key, queryFn: () => read(), ...options }));
}

export function usePages<Name extends string, Item>(
  key: unknown[],
  name: Name,
  list: (page: { cursor?: string }) => Promise<Page<NoInfer<Name>, Item>>,
  options?: { enabled?: boolean; refetchInterval?: number },
): Paged<Item> {
  const pages = useInfiniteQuery({
    queryKey: key,
    initialPageParam: undefined as string | undefined,
    async queryFn({ pageParam }) {
      let page = await list({ cursor: pageParam });
      for (let read = 1; read < EMPTY_PAGES && !page[name].length && page.nextCursor; read++) {
        page = await list({ cursor: page.nextCursor });
      }
      return page;
    },
    getNextPageParam: ({ nextCursor }) => nextCursor,
    ...options,
  });
  const { value, error } = loaded(pages);
  return {
    value: value?.pages.flatMap((page) => page[name]),
    error,
    more: pages.hasNextPage ? () => whenIdle(key, pages.fetchNextPage) : undefined,
  };
}

/**
 * Reads of one thing take turns. Joining one that is under way could give an answer from before a
 * change, and cutting it short could lose a page that the person asked for.
 */
async function whenIdle(queryKey: readonly unknown[], read: () => unknown): Promise<void> {
  const query = store.getQueryCache().find({ queryKey });
  while (query?.state.fetchStatus === "fetching") {
    await query.promise?.catch(() => {});
    await sleep(0);
  }
  read();
}

const due = new WeakSet<Query>();

/** Reads again all that is on the screen and whose key begins so. */
export function reread(...queryKey: unknown[]): void {
  for (const query of store.getQueryCache().findAll({ queryKey })) {
    if (!due.has(query)) rereadOne(query);
  }
}

async function rereadOne(query: Query): Promise<void> {
  const { queryKey } = query;
  due.add(query);
  // A timer takes a very negative delay, as for what has never been read, for a very long one.
  await sleep(Math.max(0, query.state.dataUpdatedAt + REREAD_MS - Date.now()));
  await whenIdle(queryKey, () => {
    due.delete(query);
    store.invalidateQueries({ queryKey, exact: true });
  });
}
