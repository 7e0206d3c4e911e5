import { useEffect, useRef } from "preact/hooks";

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
