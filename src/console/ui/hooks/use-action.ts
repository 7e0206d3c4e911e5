import { useRef, useState } from "preact/hooks";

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
