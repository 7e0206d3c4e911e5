import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { route } from "../route.ts";

/** How far each entry of the tab's history was scrolled when it was left. */
const places = new Map<number, number>();

function currentEntry(): number {
  if (history.state === null) history.replaceState(Math.random(), "");
  return history.state;
}

/** A ref for the box that scrolls the views. A new page begins at its top, and Back where it was. */
export function useKeptPlace(): RefObject<HTMLElement | null> {
  const box = useRef<HTMLElement>(null);
  const { view, id } = route.value;
  const entry = useRef(currentEntry());
  // This is read before the next page is drawn, whereas a scroll event can arrive after that.
  if (entry.current !== currentEntry()) {
    places.set(entry.current, box.current?.scrollTop ?? 0);
    entry.current = currentEntry();
  }
  useLayoutEffect(() => void box.current?.scrollTo(0, places.get(entry.current) ?? 0), [view, id]);
  return box;
}
