import { useEffect, useRef, useState } from "preact/hooks";
import type { Page } from "../../client/index.ts";

export interface Loaded<T> {
  value?: T;
  error?: unknown;
  /** Loads again. The old value stays until the new one arrives. */
  reload(): void;
}

/** Loads on mount and whenever `inputs` change. An answer that was overtaken is dropped. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[] = []): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: unknown }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    let current = true;
    load().then(
      (value) => current && setState({ value }),
      (error) => current && setState(({ value }) => ({ value, error })),
    );
    return () => {
      current = false;
    };
  }, [attempt, ...inputs]);
  return { ...state, reload: () => setAttempt((count) => count + 1) };
}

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

/** Ticks every `ms`, if that is given, and on a return to the tab. A hidden tab never ticks. */
export function usePoll(tick: () => void, ms: number | undefined): void {
  const latest = useRef(tick);
  latest.current = tick;
  useEffect(() => {
    if (ms === undefined) return;
    const tickIfVisible = () => document.hidden || latest.current();
    const timer = setInterval(tickIfVisible, ms);
    document.addEventListener("visibilitychange", tickIfVisible);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", tickIfVisible);
    };
  }, [ms]);
}

export interface Action {
  busy: boolean;
  error?: unknown;
  /** Does nothing while earlier work is going on, so that a double click acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const working = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (working.current) return;
    working.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error });
    }
    working.current = false;
  }
  return { ...state, run };
}
