import { useEffect, useState } from "preact/hooks";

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
