// What a person has typed or is waiting for. It outlives a change of view and a reload, but not the
// tab or a sign-out.

import { type Signal, signal } from "@preact/signals";
import { useConsole } from "../context.ts";

/** A larger one lasts only until a reload, which leaves room for the others. */
const STORED_CHARS = 100_000;

const drafts = new Map<string, Signal>();

export function useDraft<T>(name: string, initial: T): Signal<T> {
  const item = `toolpost.draft ${JSON.stringify([useConsole().me.id, name])}`;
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

export function forgetDrafts(): void {
  drafts.clear();
  for (const item of Object.keys(sessionStorage)) {
    if (item.startsWith("toolpost.draft")) sessionStorage.removeItem(item);
  }
}
