// What a person has typed or is waiting for. It outlives a change of view and a reload, but not the
// tab, a sign-out or someone else's sign-in.

import { type Signal, signal } from "@preact/signals";
import { useConsole } from "../context.ts";

/** A larger one lasts only until a reload, which leaves room for the others. */
const STORED_CHARS = 100_000;

const PREFIX = "toolpost.draft ";

const drafts = new Map<string, Signal>();

export function useDraft<T>(name: string, initial: T): Signal<T> {
  const item = PREFIX + JSON.stringify([useConsole().me.id, name]);
  const known = drafts.get(item);
  if (known) return known;
  const stored = sessionStorage.getItem(item);
  const draft = signal<T>(stored ? JSON.parse(stored) : initial);
  drafts.set(item, draft);
  draft.subscribe((value) => {
    // An answer may still come after a sign-out.
    if (drafts.get(item) !== draft) return;
    const json = JSON.stringify(value);
    sessionStorage.removeItem(item);
    if (value !== initial && json?.length <= STORED_CHARS) sessionStorage.setItem(item, json);
  });
  return draft;
}

export function forgetDrafts({ except }: { except?: string } = {}): void {
  for (const item of [...drafts.keys(), ...Object.keys(sessionStorage)]) {
    if (!item.startsWith(PREFIX) || JSON.parse(item.slice(PREFIX.length))[0] === except) continue;
    drafts.delete(item);
    sessionStorage.removeItem(item);
  }
}
