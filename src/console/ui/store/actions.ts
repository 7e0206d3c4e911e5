import { useRef, useState } from "preact/hooks";

export interface Action {
  busy: boolean;
  error?: unknown;
  /** Does nothing while earlier work is going on, so that a double click acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
  /** For when the error's cause is gone. */
  clear(): void;
}

export function useAction(): Action {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>(undefined);
  const working = useRef(false);
  const clear = () => setError(undefined);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (working.current) return;
    working.current = true;
    setBusy(true);
    clear();
    await work().catch(setError);
    setBusy(false);
    working.current = false;
  }
  return { busy, error, run, clear };
}
